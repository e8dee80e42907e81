#!/usr/bin/env bash
# usage: gdb.sh STOPPED_PROGRAM
# shellcheck source=tests/servers/common.sh
source "$(dirname "$0")/../servers/common.sh"
source_file=$(dirname "$0")/stopped_program.cpp
debug=(gdb -nx -batch -iex 'set debuginfod enabled off' -x "$(dirname "$0")/../../tools/gdb/rouse.py")

line_of() {
  echo "stopped_program.cpp:$(grep -n "// $1\$" "$source_file" | cut -d: -f1)"
}

# has CLAIM PATTERN: the pattern may span lines.
has() {
  expect "$1" yes "$(grep -qzP -- "$2" "$scratch/output" && echo yes)"
}

check_tasks() {
  has "equal stacks are grouped" "20 tasks .*\n.*nap\(\) at .*$(line_of naps)\n  waits for a rouse::Sleep"
  has "a name stays on one line" "'two.nlines'"
  has "a task's scheduling group is named" "20 tasks .*, in group #1 'batch', spawned"
  has "combinators are followed" "$(line_of joins)\n  a branch:\n    waits for a rouse::Event.*\n  a branch:\n.*nap"
  has "a fiber shows where it waits" "$(line_of waits)\n"
  has "the running task is named" "first poll on worker 0"
}

"${debug[@]}" -ex run -ex backtrace -ex rouse-tasks -ex "gcore $scratch/core" "$1" 2>&1 | tee "$scratch/output"
check_tasks
has "a fiber shows what it waits for" "$(line_of waits)\n  waits for a rouse::Event"
has "a backtrace in a fiber ends at its root" "inside_a_fiber.*\n(#.*\n)*#.*Stack::begin.*\nruntime at"

# The manual's own command reads the core file, without the user's settings for gdb.
rouse=$(dirname "$0")/../..
from_manual=$(grep '^gdb ' "$rouse/docs/observing.md")
env -u DEBUGINFOD_URLS -u XDG_CONFIG_HOME HOME="$scratch" rouse="$rouse" program="$1" core="$scratch/core" \
  bash -c "$from_manual" >"$scratch/output" 2>&1
check_tasks
