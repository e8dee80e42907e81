# shellcheck shell=bash disable=SC2154  # common.sh sets `scratch`
# usage: source server.sh INITDB
# Starts a new PostgreSQL, which listens only on a Unix socket in `scratch`, and sets `pid`. The server ends with the
# script.

unset "${!PG@}"
export HOME=$scratch LC_ALL=C
initdb=$(readlink -f "$1")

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
