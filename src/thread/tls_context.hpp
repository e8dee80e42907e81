#pragma once

#include <rouse/detail/thread/thread_context.hpp>

namespace rouse::detail {

/// What `thread_context()` returns, for the library's hot paths. No function that uses it may span a fiber's wait.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadContext tls_context;

}  // namespace rouse::detail
