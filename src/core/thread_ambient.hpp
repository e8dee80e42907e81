#pragma once

#include <rouse/core/ambient.hpp>

namespace rouse::detail {

/// What `ambient()` returns, for the library's hot paths. No function that uses it may span a fiber's wait.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local Ambient thread_ambient;

}  // namespace rouse::detail
