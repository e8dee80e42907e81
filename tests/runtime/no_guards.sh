#!/usr/bin/env bash
# usage: no_guards.sh LIBRARY
# A function's static that is initialised at run time has a guard, which a fork() can leave locked in the child.
set -euo pipefail

symbols=$(nm --demangle "$1")
grep -q 'rouse::detail::fork_generation' <<<"$symbols"
if grep -q __cxa_guard_acquire <<<"$symbols"; then
  echo "Make these constinit, or use per_process():"
  grep 'guard variable' <<<"$symbols"
  exit 1
fi
