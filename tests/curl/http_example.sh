#!/usr/bin/env bash
# usage: http_example.sh TESTS SERVER
# Runs the tests of rouse::Curl that need the HTTP example.
# shellcheck source=tests/servers/common.sh
source "$(dirname "$0")/../servers/common.sh"

ulimit -n "$(ulimit -H -n)"
start "$2" --workers 1
ROUSE_HTTP_EXAMPLE=http://127.0.0.1:$port/ "$1" --test-suite=http_example | tee "$scratch/output"
expect "a test has run" 1 "$(grep -cE 'test cases: +[1-9]' "$scratch/output")"
stop
