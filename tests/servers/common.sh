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

# load_with_wrk CONNECTIONS SECONDS URL: the load lasts that long at least, and until 1,000 requests have been
# answered, however slow the machine is.
load_with_wrk() {
  local client
  cat >"$scratch/count.lua" <<'LUA'
local answered = 0
function response()
  answered = answered + 1
  if answered == 1000 then io.open(os.getenv("ANSWERED"), "w"):close() end
end
LUA
  ANSWERED=$scratch/answered wrk --threads 1 --connections "$1" --duration 120s --timeout 60s \
    --script "$scratch/count.lua" "$3" >"$scratch/wrk" &
  client=$!
  sleep "$2"
  # SIGINT makes wrk print its report, but is lost if wrk has not begun to wait yet.
  while kill -0 "$client" 2>/dev/null; do
    [[ ! -f $scratch/answered ]] || kill -INT "$client" 2>/dev/null || true
    sleep 0.1
  done
  cat "$scratch/wrk"
  expect "wrk is answered" 1 "$(grep -cE '^ +[0-9]{4,} requests in' "$scratch/wrk")"
  expect "wrk meets no error" "" "$(grep -E 'Socket errors|Non-2xx' "$scratch/wrk" || true)"
}
