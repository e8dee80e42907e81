// The name of a server: what a client verifies and sends, and what a server receives.
#pragma once

#include <string>
#include <string_view>

#include <rouse/core/result.hpp>

#include "tls/openssl.hpp"

namespace rouse::detail {

/// Returns `name` in lower case, and without a final dot.
std::string normalise_host_name(std::string_view name);

/// Makes a client verify the host name or IP address, and send a host name as SNI. Gives the normalised name.
Result<std::string> set_server_name(SSL* ssl, std::string_view name);

/// Returns the normalised SNI, or nothing. Call it from the ClientHello callback, before OpenSSL has parsed the name.
std::string read_server_name(SSL* ssl);

}  // namespace rouse::detail
