#!/usr/bin/env bash
# usage: leaks.sh SANITIZER LIBRARY 'LINK_ARG...' COMPILER...
# Builds leaks.cpp with a sanitizer that the library need not have, and runs it as the manual says to.
set -euo pipefail

sanitizer=$1
library=$(realpath "$2")
read -ra link_args <<<"$3"
compile=("${@:4}" -std=c++20 "-fsanitize=$sanitizer")
tests=$(dirname "$0")/..
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if ! "${compile[@]}" -x c++ - -o "$scratch/leaks" <<<'int main() {}'; then
  echo "skipped: this compiler's sanitizer runtime is not installed"
  exit 77
fi
"${compile[@]}" -I"$tests" -I"$tests/../include" "$tests/fiber/leaks.cpp" -o "$scratch/leaks" \
  "$library" -Wl,-rpath,"$(dirname "$library")" "${link_args[@]}"

# passes OPTIONS: runs the program with these LSAN_OPTIONS. The program leaks on purpose, so its reports go to a file.
passes() {
  LSAN_OPTIONS=symbolize=0:$1 "$scratch/leaks" 2>"$scratch/reports"
}

reminder='set LSAN_OPTIONS=fast_unwind_on_malloc=0'
if [[ $sanitizer != leak ]]; then
  ASAN_OPTIONS=detect_stack_use_after_return=0 passes ''
  ASAN_OPTIONS=detect_stack_use_after_return=1 passes ''
elif [[ $library == *.a && $("${@:4}" --version) != *clang* ]]; then
  passes ''
else
  passes '' >/dev/null || grep -F "$reminder" "$scratch/reports"
  passes fast_unwind_on_malloc=0
fi
if grep -F "$reminder" "$scratch/reports"; then
  echo "FAILED: the reminder was printed although leaks were found"
  exit 1
fi
