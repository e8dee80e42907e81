#!/usr/bin/env bash
# The check of the layers accepts the project, and names each include that goes the wrong way in a made-up one.
set -euo pipefail
project=$(dirname "$0")/../..
# shellcheck source=tools/dev.d/layers.sh
source "$project/tools/dev.d/layers.sh"

check_layers "$project"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# refuses FILE INCLUDE MESSAGE
refuses() {
  local output
  rm -rf "${work:?}"/*
  mkdir -p "$work/include" "$work/src" "$work/$(dirname "$1")"
  echo "#include $2" >"$work/$1"
  if output=$(check_layers "$work") || [[ $output != "$1 includes "*"$3"* ]]; then
    echo "$1 was not refused for including $2 with '$3'; the check said: $output" >&2
    exit 1
  fi
}

refuses src/task/a.cpp '"scheduler/core.hpp"' 'the layer task may not use the layer scheduler'
refuses include/rouse/core/a.hpp '<rouse/detail/task/scheduler.hpp>' 'the layer core may not use the layer task'
refuses src/scheduler/a.cpp '<rouse/runtime/runtime.hpp>' 'the layer scheduler may not use the layer runtime'
refuses src/novel/a.cpp '<rouse/core/poll.hpp>' 'is missing from the list'
refuses src/framing/a.cpp '<rouse/detail/io/handle.hpp>' 'may use only the public API'
refuses src/overload/a.cpp '"time/wheel.hpp"' 'may use only the public API'
