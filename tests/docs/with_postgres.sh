#!/usr/bin/env bash
# usage: with_postgres.sh INITDB COMMAND...
# Runs a command whose environment tells libpq of a new PostgreSQL.
# shellcheck source=tests/servers/common.sh
source "$(dirname "$0")/../servers/common.sh"
# shellcheck source=examples/postgres/server.sh
source "$(dirname "$0")/../../examples/postgres/server.sh" "$1"

PGHOST=$scratch PGUSER=rouse PGDATABASE=postgres "${@:2}"
stop
