# shellcheck shell=bash
# For tests that start servers on loopback. Every process that a test starts is killed when the test ends.
set -euo pipefail

scratch=$(mktemp -d)
trap 'jobs -pr | xargs --no-run-if-empty kill -KILL; rm -rf "$scratch"' EXIT
export no_proxy='*'

# expect CLAIM EXPECTED ACTUAL
expect() {
  [[ $2 == "$3" ]] || { echo "FAILED: $1: expected '$2', got '$3'" && exit 1; }
  echo "ok: $1"
}

# start PROGRAM ARG...: sets `pid` and `port` once the server listens.
# shellcheck disable=SC2034
start() {
  local line
  mkfifo "$scratch/announcement"
  "$@" --port 0 >"$scratch/announcement" &
  pid=$!
  read -r line <"$scratch/announcement"
  rm "$scratch/announcement"
  port=${line##*:}
}

# finish: waits for the server, which has been told to end.
finish() {
  local status=0
  wait "$pid" || status=$?
  expect "the exit code" 0 "$status"
}

stop() {
  kill -TERM "$pid"
  finish
}

# fails_with TEXT COMMAND...
fails_with() {
  local said status=0
  said=$("${@:2}" 2>&1) || status=$?
  expect "it fails, and says '$1'" yes "$( ((status != 0)) && [[ $said == *"$1"* ]] && echo yes || echo "$said")"
}
