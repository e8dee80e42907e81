#!/usr/bin/env bash
# usage: json_server.sh PROGRAM
# shellcheck source=tests/servers/common.sh
source "$(dirname "$0")/common.sh"

# clients COUNT PIECE...: each piece goes to every client's socket before the next. Prints the answers, with counts.
clients() {
  # shellcheck disable=SC2016
  perl -MIO::Socket::INET -e '
    ($port, $count, @pieces) = @ARGV;
    @sockets = map { IO::Socket::INET->new("127.0.0.1:$port") or die $! } 1 .. $count;
    for $piece (@pieces) { print $_ $piece for @sockets; select undef, undef, undef, 0.05 }
    $_->shutdown(1) for @sockets;
    print scalar readline $_ for @sockets' "$port" "$@" | uniq --count | sed 's/^ *//'
}

ulimit -n hard
start "$1" --workers 2
expect "thousands of slow clients are parsed at once" '2000 {"values":7}' \
  "$(clients 2000 '{"na' 'me": [1, [tr' 'ue, {"deep": nu' 'll}]]' '}')"
expect "nonsense is answered" 1 "$(clients 1 $'["\xff' | grep -c '"error":.*parse error')"
expect "depth is limited" '1 {"error":"nested too deeply"}' "$(clients 1 "$(printf '[%.0s' {1..300})")"

# reply_to FILE: sends FILE in one write. Prints the answer, and whether the connection was reset instead of closed.
reply_to() (
  exec 3<>"/dev/tcp/127.0.0.1/$port"
  cat "$1" >&3
  cat <&3 || echo reset
)

printf '1\0[' >"$scratch/nul"
expect "a NUL does not end the input" '{"error":"a NUL follows the document"}' "$(reply_to "$scratch/nul")"
printf '[%.0s' {1..5000} >"$scratch/deep"
expect "unread input does not reset the connection" '{"error":"nested too deeply"}' "$(reply_to "$scratch/deep")"
printf '1%1100000s' '' >"$scratch/long"
expect "length is limited" '{"error":"the document is too long"}' "$(reply_to "$scratch/long")"

exec 4<>"/dev/tcp/127.0.0.1/$port"
printf '[[[' >&4
expect "others are served beside a client that stalls" '1 {"values":1}' "$(clients 1 5)"
stop
