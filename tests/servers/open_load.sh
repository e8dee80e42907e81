#!/usr/bin/env bash
# usage: open_load.sh GENERATOR HTTP_SERVER
# shellcheck source=tests/servers/common.sh
source "$(dirname "$0")/common.sh"

generator=$1
load() {
  "$generator" --port "$port" --run-ms 200 --connections 8 "$@"
}

start "$2" --workers 2 --compute-page --yielding
figures=$(load --rate 2000)
expect "every planned request is answered" 400 "$(jq .requests <<<"$figures")"
expect "the percentiles are in order" true \
  "$(jq '0 < .p50_us and .p50_us <= .p99_us and .p99_us <= .p999_us' <<<"$figures")"
expect "requests that find no free connection are counted, and are still sent" "[1000,true]" \
  "$("$generator" --port "$port" --rate 1000000 --run-ms 1 --connections 1 | jq -c '[.requests, .waited > 0]')"
expect "a closed loop gives a rate" true "$(load --closed-loop --spin | jq '.requests > 0 and has("rate")')"
fails_with "not in range" load --rate 0
fails_with "Exactly 1 option" load --rate 10 --closed-loop
kill -STOP "$pid"
fails_with "missing responses" load --rate 2000 --grace-ms 100
kill -CONT "$pid"
stop

start "$2" --workers 1
fails_with "404 Not Found" load --rate 2000
stop
