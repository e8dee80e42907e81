#!/usr/bin/env bash
# usage: https_server.sh HTTP_SERVER
# shellcheck source=tests/servers/common.sh
source "$(dirname "$0")/../servers/common.sh"
# shellcheck source=tests/tls/certificates.sh
source "$(dirname "$0")/certificates.sh"

files=(--certificate "$scratch/server.pem" --key "$scratch/server.key")
fetch=(curl --silent --show-error --cacert "$scratch/authority.pem")

# converse ARG...: makes one request with s_client, which fails unless the server ends with close_notify.
converse() {
  printf 'GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n' |
    openssl s_client -connect "127.0.0.1:$port" -servername localhost -verify_hostname localhost -verify_return_error \
      -CAfile "$scratch/authority.pem" -ign_eof "$@" 2>&1
}

fails_with "--key" "$1" --certificate "$scratch/server.pem"
fails_with "certificate_chain file: No such file" "$1" --certificate "$scratch/absent" --key "$scratch/server.key"
fails_with "does not match" "$1" --certificate "$scratch/server.pem" --key "$scratch/client.key"
fails_with "--handshake-seconds" "$1" "${files[@]}" --handshake-seconds 0
fails_with "--handshake-seconds: not a number" "$1" "${files[@]}" --handshake-seconds nan
fails_with "--idle-seconds: not a number" "$1" "${files[@]}" --idle-seconds nan
fails_with "requires --certificate" "$1" --port 0 --handshake-seconds 5

start "$1" --workers 2 "${files[@]}" --idle-seconds 600 --handshake-seconds 600 2>"$scratch/errors"
url=https://127.0.0.1:$port/
expect "GET /" "Hello from rouse" "$("${fetch[@]}" "$url")"
expect "keep-alive" 10 "$("${fetch[@]}" -o /dev/null -o /dev/null --write-out '%{num_connects}' "$url" "$url")"
head -c 500000 /dev/zero >"$scratch/body"
expect "a large body" 405 "$("${fetch[@]}" -o /dev/null --write-out '%{http_code}' --data-binary "@$scratch/body" "$url")"
fails_with "certificate" curl --silent --show-error "$url"
fails_with "curl: (" "${fetch[@]}" "http://127.0.0.1:$port/"

for version in -tls1_2 -tls1_3; do
  converse "$version" -alpn h2,http/1.1 -sess_out "$scratch/session" >"$scratch/first"
  expect "s_client $version" 3 "$(grep -cE '^(New, TLS|ALPN protocol: http/1.1|Hello from rouse)' "$scratch/first")"
  converse "$version" -sess_in "$scratch/session" >"$scratch/second"
  expect "s_client $version resumes" 2 "$(grep -cE '^(Reused, TLS|Hello from rouse)' "$scratch/second")"
done
fails_with "alert protocol version" converse -tls1_1 -cipher DEFAULT@SECLEVEL=0

load_with_wrk 20 1 "$url"

# A handshake that has not ended does not hold up the shutdown.
exec 4<>"/dev/tcp/127.0.0.1/$port"
expect "the silent client has been accepted" "Hello from rouse" "$("${fetch[@]}" "$url")"
stop
expect "the log names plain text" 1 "$(grep -c 'plain text' "$scratch/errors")"

start "$1" "${files[@]}" --idle-seconds 600 --handshake-seconds 0.1
exec 4<>"/dev/tcp/127.0.0.1/$port" 5<>"/dev/tcp/127.0.0.1/$port"
printf '\x16\x03\x01' >&5
expect "a silent client is dropped" "" "$(cat <&4)"
expect "half a handshake is dropped" "" "$(cat <&5)"
stop
