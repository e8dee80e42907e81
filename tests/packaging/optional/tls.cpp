// Calls both rouse-tls and OpenSSL, so it links only if the flags of the first bring those of the second.
#include <openssl/crypto.h>

#include <rouse/tls.hpp>

int main() { return rouse::TlsContext::client({}).has_value() && OPENSSL_version_major() >= 3 ? 0 : 1; }
