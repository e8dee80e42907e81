#!/usr/bin/env bash
# usage: snippets.sh PAGE COMPILER...
# Compiles a page's C++ blocks as one file. Unless the blocks include <rouse/rouse.hpp> themselves, prelude.hpp comes first.
set -euo pipefail
here=$(dirname "$0")

code=$(awk '/^```/ { inside = $0 == "```cpp"; if (inside) print "#line " NR + 1; next } inside' "$1")
[[ -n $code ]] || { echo "$1 has no C++" && exit 1; }
if grep -q 'rouse::model' <<<"$code"; then
  prelude=("-I$here/../models/harness" "-I$here/../../src" -include model.hpp -include core/parker.hpp)
elif grep -q '^#include <rouse/rouse.hpp>' <<<"$code"; then
  prelude=()
else
  prelude=(-include "$here/prelude.hpp")
fi
"${@:2}" -std=c++20 -Wall -Wextra -Werror -fsyntax-only "${prelude[@]}" "-I$here/../../include" -x c++ - <<<"$code"
