# shellcheck shell=bash disable=SC2154  # common.sh sets `scratch`
# Makes an authority, an RSA certificate for localhost and a client's certificate, in `scratch`.

# certify NAME ARG...: makes NAME.pem and NAME.key with `openssl req`.
certify() {
  openssl req -x509 -noenc -days 1 -subj "/CN=$1" -out "$scratch/$1.pem" -keyout "$scratch/$1.key" "${@:2}" \
    2>"$scratch/openssl.log" || { cat "$scratch/openssl.log" && exit 1; }
}

elliptic=(-newkey ec -pkeyopt ec_paramgen_curve:P-256)
issued=(-CA "$scratch/authority.pem" -CAkey "$scratch/authority.key" -addext basicConstraints=CA:FALSE)
certify authority "${elliptic[@]}"
certify server -newkey rsa:2048 "${issued[@]}" -addext subjectAltName=DNS:localhost,IP:127.0.0.1
certify client "${elliptic[@]}" "${issued[@]}"
