#!/usr/bin/env bash
# usage: expect.sh PATTERN COMPILER [ARG...]
# Passes if the compiler fails and its first error matches PATTERN. With an empty PATTERN the compiler must succeed.
set -euo pipefail

pattern=$1
shift
[[ -n $pattern ]] || exec "$@"

if output=$(LC_ALL=C "$@" 2>&1); then
  echo "This compiled, but should have failed with: $pattern"
  exit 1
fi
# Only the error's own line counts: the lines around it quote source code, which may hold the same words.
first_error=$(grep --max-count=1 'error: ' <<<"$output" || true)
if [[ ! ${first_error#*error: } =~ $pattern ]]; then
  printf 'The first error should have matched: %s\n%s\n' "$pattern" "$output"
  exit 1
fi
