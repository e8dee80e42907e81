#include "sync/thread_tag.hpp"

namespace rouse::detail {

// The function is not inlined, because a fiber may change threads between two calls.
[[gnu::noinline]] std::uintptr_t this_thread_tag() noexcept {
  static constinit thread_local char marker = 0;
  auto tag = reinterpret_cast<std::uintptr_t>(&marker);
  asm volatile("" : "+r"(tag));
  return tag;
}

}  // namespace rouse::detail
