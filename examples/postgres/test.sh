#!/usr/bin/env bash
# usage: test.sh POSTGRES_CLIENT INITDB
# Runs the example against a new PostgreSQL, which listens only on a Unix socket in a temporary folder.
# shellcheck source=tests/servers/common.sh
source "$(dirname "$0")/../../tests/servers/common.sh"

unset "${!PG@}"
export HOME=$scratch LC_ALL=C
initdb=$(readlink -f "$2")

# PostgreSQL refuses to run as root. In a user namespace it has another id, and can still reach programs that lie in
# root's home, which it could not as another user.
as_user=()
((EUID != 0)) || as_user=(unshare --map-user=65534 --map-group=65534)

"${as_user[@]}" "$initdb" --pgdata="$scratch/data" --username=rouse --auth=trust --no-sync >/dev/null
"${as_user[@]}" "$(dirname "$initdb")/postgres" -D "$scratch/data" -k "$scratch" -c listen_addresses= -c fsync=off \
  -c jit=off -c log_min_error_statement=panic &
pid=$!
# A server that is killed outright leaves its shared memory behind.
trap '[[ -z $(jobs -pr) ]] || kill -QUIT "$pid"; wait; rm -rf "$scratch"' EXIT
until grep -qs '^ready' "$scratch/data/postmaster.pid"; do
  kill -0 "$pid"
  sleep 0.05
done

# To look for a standby first, libpq connects, closes its socket, and connects again.
"$1" "host='$scratch' user=rouse dbname=postgres target_session_attrs=prefer-standby"
fails_with 'database "absent" does not exist' "$1" "host='$scratch' user=rouse dbname=absent"
stop
fails_with 'No such file or directory' "$1" "host='$scratch'"
