#include "thread/shards.hpp"

#include <array>
#include <atomic>
#include <limits>

namespace rouse::detail {
namespace {

/// No array has more shards than this number, so further threads lose nothing by sharing shards.
constexpr std::size_t exclusive_numbers = 256;
constexpr std::size_t no_number = std::numeric_limits<std::size_t>::max();

constinit std::array<std::atomic<bool>, exclusive_numbers> number_is_taken{};
constinit std::atomic<std::size_t> next_shared_number = exclusive_numbers;
[[gnu::tls_model("initial-exec")]] constinit thread_local std::size_t own_number = no_number;

// The ending thread may still use its number while a new thread has the same number. Shards are locked, so sharing one
// does no harm.
void release_number() noexcept {
  if (own_number < exclusive_numbers) number_is_taken[own_number] = false;
}

[[gnu::noinline]] std::size_t take_number() noexcept {
  if (call_at_thread_end<release_number>()) {
    for (std::size_t number = 0; number < exclusive_numbers; ++number) {
      if (!number_is_taken[number] && !number_is_taken[number].exchange(true)) return number;
    }
  }
  return next_shared_number++;
}

}  // namespace

std::size_t thread_number() noexcept {
  if (own_number == no_number) [[unlikely]]
    own_number = take_number();
  return own_number;
}

}  // namespace rouse::detail
