#pragma once

#include <system_error>

#include <rouse/tls/errors.hpp>

#include "tls/openssl.hpp"

namespace rouse::detail {

/// `detail` depends on the cause. It is a verification result, an alert, an `errno` or a reason of libssl, or else 0.
std::error_code tls_error(TlsErrc cause, int detail = 0) noexcept;

/// Empties the thread's error queue, and returns the first reason that libssl has put there, or 0.
int take_ssl_reason() noexcept;

/// Explains why a call on `ssl` has just failed.
std::error_code take_ssl_failure(const SSL* ssl) noexcept;

}  // namespace rouse::detail
