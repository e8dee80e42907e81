#include "thread/tls_context.hpp"

namespace rouse::detail {

// A yield is a few percent quicker if the context starts a cache line. `dlopen` refuses a library whose initial-exec
// variables are aligned more strictly than the thread's control block. On x86-64 that block is aligned to 64 bytes.
#ifdef __x86_64__
constexpr std::size_t tls_context_alignment = 64;
#else
constexpr std::size_t tls_context_alignment = alignof(ThreadContext);
#endif

alignas(tls_context_alignment) [[gnu::tls_model("initial-exec")]] constinit thread_local ThreadContext tls_context;

[[gnu::noinline]] ThreadContext& thread_context() noexcept {
  ThreadContext* record = &tls_context;
  asm volatile("" : "+r"(record));  // or link-time optimisation would find the function constant
  return *record;
}

std::uint64_t split_mix(std::uint64_t& state) noexcept {
  std::uint64_t mixed = state += 0x9e3779b97f4a7c15;
  mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
  return mixed ^ (mixed >> 31);
}

}  // namespace rouse::detail
