// TLS over any stream, on OpenSSL 3. Link with the library rouse-tls.
#pragma once

#include <rouse/tls/context.hpp>
#include <rouse/tls/errors.hpp>
#include <rouse/tls/stream.hpp>
