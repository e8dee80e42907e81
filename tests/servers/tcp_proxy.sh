#!/usr/bin/env bash
# usage: tcp_proxy.sh PROGRAM
# shellcheck source=tests/servers/common.sh
source "$(dirname "$0")/common.sh"

# Debian's redis-tools holds the server under another name. Redis cannot choose a free port, so this function tries
# random ports.
start_redis() {
  ln -s "$(command -v redis-check-rdb)" "$scratch/redis-server"
  for redis_port in $(shuf --input-range 20000-30000 --head-count 20); do
    "$scratch/redis-server" --bind 127.0.0.1 --port "$redis_port" --save '' --dir "$scratch" >"$scratch/log" &
    redis_pid=$!
    while kill -0 "$redis_pid" 2>/dev/null; do
      grep -qs 'Ready to accept' "$scratch/log" && return
      sleep 0.01
    done
  done
  cat "$scratch/log"
  return 1
}

redis() {
  redis-cli -h 127.0.0.1 -p "$port" "$@"
}

start_redis
start "$1" --workers 2 --to "localhost:$redis_port"
redis-benchmark -h 127.0.0.1 -p "$port" -q -c 50 -n 5000 -t incr,get
redis-benchmark -h 127.0.0.1 -p "$port" -q -c 10 -n 16000 -P 16 -t incr
expect "each command arrives once" 21000 "$(redis get counter:__rand_int__)"

seq 2000000 >"$scratch/large"
expect "a large value goes in" OK "$(redis -x set large <"$scratch/large")"
expect "the value comes out whole" "$({ cat "$scratch/large" && echo; } | cksum)" "$(redis get large | cksum)"

exec 4<>"/dev/tcp/127.0.0.1/$port"
printf 'GET large\r\n%.0s' {1..4} >&4
printf 'QUIT\r\n' >&4
expect "others are served beside a client that does not read" PONG "$(redis ping)"
expect "that client then gets everything, and sees the server close" $((4 * 2000000)) "$(grep -c '^[0-9]' <&4)"
exec 4<&-

# bash cannot half-close, and perl is part of every Debian.
# shellcheck disable=SC2016
expect "an answer comes after the client's half-close" +PONG "$(perl -MIO::Socket::INET -e '
  $socket = IO::Socket::INET->new("127.0.0.1:$ARGV[0]") or die;
  print $socket "PING\r\n";
  $socket->shutdown(1);
  print <$socket>' "$port" | tr -d '\r')"
stop

kill "$redis_pid"
wait "$redis_pid"
fails_with "has no port" "$1" --to localhost
