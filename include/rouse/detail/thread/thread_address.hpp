#pragma once

#include <rouse/detail/thread/thread_context.hpp>

namespace rouse::detail {

/// Returns an address that no other thread has. The asm is volatile because the compiler would otherwise keep the
/// result across a fiber's wait, after which the fiber may be on another thread.
[[gnu::always_inline]] inline const void* this_threads_address() noexcept {
#if defined(__x86_64__) && defined(__LP64__)
  const void* address = nullptr;
  asm volatile("{movq %%fs:0, %0|mov %0, fs:0}" : "=r"(address));
  return address;
#else
  return &thread_context();
#endif
}

}  // namespace rouse::detail
