#include "support/allocations.hpp"

#include <algorithm>
#include <cstdlib>
#include <new>

#include "support/scale.hpp"

namespace {
constinit thread_local std::size_t allocation_count = 0;
}

namespace rouse::test {
std::size_t allocations_on_this_thread() noexcept { return allocation_count; }
}  // namespace rouse::test

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || ROUSE_HAS_FEATURE(address_sanitizer) || \
    ROUSE_HAS_FEATURE(thread_sanitizer)

// The sanitizer keeps its own operator new, so that its checks still work, and calls this hook for each allocation.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" void __sanitizer_malloc_hook(const volatile void*, std::size_t) { ++allocation_count; }

#else

// If these were inlined, g++ would warn that free() is given memory from new. They are weak, so that a test program can
// define its own.
[[gnu::noinline, gnu::weak]] void* operator new(std::size_t size) {
  ++allocation_count;
  if (void* block = std::malloc(std::max<std::size_t>(size, 1))) return block;
  throw std::bad_alloc();
}

[[gnu::noinline, gnu::weak]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline, gnu::weak]] void operator delete(void* block, std::size_t) noexcept { std::free(block); }

#endif
