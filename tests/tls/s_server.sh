#!/usr/bin/env bash
# usage: s_server.sh TLS_TESTS
# Runs our client against `openssl s_server`, in each version of TLS.
# shellcheck source=tests/servers/common.sh
source "$(dirname "$0")/../servers/common.sh"
# shellcheck source=tests/tls/certificates.sh
source "$(dirname "$0")/certificates.sh"

for version in -tls1_2 -tls1_3; do
  exec 3< <(exec openssl s_server "$version" -accept 127.0.0.1:0 -naccept 3 -rev -alpn reverse -cert "$scratch/server.pem" \
    -key "$scratch/server.key" -CAfile "$scratch/authority.pem" -Verify 1 -verify_return_error)
  pid=$!
  port=$(sed -n '/^ACCEPT/ { s/.*://p; q }' <&3)
  TLS_FOLDER=$scratch TLS_PORT=$port SSL_CERT_FILE=$scratch/authority.pem "$1" --test-suite=s_server ||
    { kill "$pid" && exit 1; }
  finish
done
