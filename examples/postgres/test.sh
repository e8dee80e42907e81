#!/usr/bin/env bash
# usage: test.sh POSTGRES_CLIENT INITDB
# Runs the example against a new PostgreSQL.
# shellcheck source=tests/servers/common.sh
source "$(dirname "$0")/../../tests/servers/common.sh"
# shellcheck source=examples/postgres/server.sh
source "$(dirname "$0")/server.sh" "$2"

# To look for a standby first, libpq connects, closes its socket, and connects again.
"$1" "host='$scratch' user=rouse dbname=postgres target_session_attrs=prefer-standby"
fails_with 'database "absent" does not exist' "$1" "host='$scratch' user=rouse dbname=absent"
stop
fails_with 'No such file or directory' "$1" "host='$scratch'"
