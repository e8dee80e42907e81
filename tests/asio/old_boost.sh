#!/usr/bin/env bash
# usage: old_boost.sh INCLUDE_FOLDER COMPILER [ARG...]
# Checks that the first error with an old Boost names the version that is needed.
set -euo pipefail

# Defining the include guard of <boost/version.hpp> lets the test choose the version.
flags=(-std=c++20 -M -DBOOST_VERSION_HPP -DBOOST_VERSION=108000 -I"$1")
output=$(LC_ALL=C "${@:2}" "${flags[@]}" "$1/rouse/asio.hpp" 2>&1 >/dev/null || true)
echo "$output"
[[ $(grep --max-count=1 'error: ' <<<"$output") == *'needs Boost 1.81 or later'* ]]
