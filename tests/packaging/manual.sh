#!/usr/bin/env bash
# usage: manual.sh static|shared
# Follows the README and the page on installing, in a copy that builds the given kind of library by default. Runs in
# sandbox.sh.
set -euo pipefail

sed -i "s/'default_library=static'/'default_library=$1'/" meson.build
git commit --quiet --all --allow-empty --message "Choose the kind of library"

tests/packaging/manual.py README.md
tests/packaging/manual.py docs/installing.md

built=$(find ~ -name librouse.a -o -name librouse.so | sed 's/.*\.a$/static/; s/.*\.so$/shared/' | sort -u)
[[ $built == *$1* ]] || { echo "The manual built no $1 library." && exit 1; }
