#!/usr/bin/env bash
# usage: http_server.sh PROGRAM
# shellcheck source=tests/servers/common.sh
source "$(dirname "$0")/common.sh"

status_of() {
  curl --silent --output /dev/null --write-out '%{http_code}' "http://127.0.0.1:$port$1" "${@:2}" || true
}

# Prints the status codes of all the responses on standard input.
statuses() {
  sed -n 's|^HTTP/1.1 \([0-9]*\).*|\1|p' | xargs
}

# converse TEXT: sends TEXT in one write, and prints the status codes until the server closes.
converse() (
  exec 3<>"/dev/tcp/127.0.0.1/$port"
  printf '%b' "$1" >&3
  statuses <&3
)

get='GET / HTTP/1.1\r\nHost: a\r\n'

start "$1" --workers 2 --max-header-bytes 1000 --max-body-bytes 1000 --idle-seconds 600
url=http://127.0.0.1:$port/
expect "GET /" "Hello from rouse" "$(curl --silent "$url")"
expect "HEAD /" 200 "$(status_of / --head)"
expect "an unknown page" 404 "$(status_of /absent)"
expect "another method" 405 "$(status_of / --data small --header 'Expect: 100-continue')"
expect "keep-alive" 10 "$(curl --silent -o /dev/null -o /dev/null --write-out '%{num_connects}' "$url" "$url")"
expect "pipelining" "200 404 200" \
  "$(converse "$get\r\nGET /x HTTP/1.1\r\nHost: a\r\n\r\n${get}Connection: close\r\n\r\n")"
expect "content in an unknown coding is not taken for a request" 400 \
  "$(converse "${get}Transfer-Encoding: gzip\r\n\r\n${get}Connection: close\r\n\r\n")"
expect "no Host" 400 "$(status_of / --header Host:)"
expect "an absolute target" 200 "$(status_of / --request-target "$url")"
expect "OPTIONS *" 200 "$(status_of / --request OPTIONS --request-target '*')"
expect "keep-alive in HTTP/1.0" 10 "$(curl --silent --http1.0 --header 'Connection: keep-alive' -o /dev/null -o /dev/null \
  --write-out '%{num_connects}' "$url" "$url")"
expect "nonsense" 400 "$(converse '\x01nonsense\r\n\r\n')"
large=$(printf '%02000d' 0)
expect "a long target" 414 "$(status_of "/$large")"
expect "a large header" 431 "$(status_of / --header "X-Large: $large")"
expect "many small headers" 431 "$(converse "$get$(printf 'X-%d: y\\r\\n' {1..200})\r\n")"
expect "a large body" 413 "$(status_of / --data "$large")"
expect "a large body in chunks" 413 "$(status_of / --data "$large" --header 'Transfer-Encoding: chunked')"
expect "/tasks shows the request's own task" 1 "$(curl --silent "${url}tasks" | grep -cm1 'running on worker.*serving.hpp')"
expect "/tasks.json has its parent" true "$(curl --silent "${url}tasks.json" | jq 'any(.groups[].tasks[]; .parent)')"
fails_with "Address already in use" "$1" --port "$port"
fails_with "--workers" "$1" --workers 0

load_with_wrk 100 2 "$url"

# The first answer shows that the server has the start of the second request.
exec 4<>"/dev/tcp/127.0.0.1/$port" 6<>"/dev/tcp/127.0.0.1/$port" 5<>"/dev/tcp/127.0.0.1/$port"
printf '\r\n' >&6
printf '%b' "$get\r\nGET / HT" >"$scratch/requests"
cat "$scratch/requests" >&5
read -r <&5
kill -TERM "$pid"
expect "SIGTERM closes an idle connection" "" "$(cat <&4)"
expect "SIGTERM closes a connection that has sent only an empty line" closed "$(timeout 60 cat <&6 || (($? != 124)) && echo closed)"
expect "SIGTERM closes the listener" "" "$(grep "$(printf '0100007F:%04X 00000000:0000 0A' "$port")" /proc/net/tcp || true)"
printf 'TP/1.1\r\nHost: a\r\n\r\n' >&5
expect "a request in flight is answered" 200 "$(statuses <&5)"
exec 4<&- 5<&- 6<&-
finish

start "$1" --workers 1 --idle-seconds 0.1
expect "an idle connection is closed" "" "$(converse '')"
expect "a connection that stalls in a request is closed" "" "$(converse 'GET / HT')"
stop

start "$1" --workers 1 --max-connections 1
exec 4<>"/dev/tcp/127.0.0.1/$port"
expect "a connection over the limit is closed" 000 "$(status_of /)"
exec 4<&-
until [[ $(status_of /) == 200 ]]; do sleep 0.01; done
stop
