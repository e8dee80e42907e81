#include <rouse/core/random.hpp>

#include <optional>
#include <random>
#include <stdexcept>

#include <rouse/detail/thread/thread_context.hpp>

#include "thread/per_process.hpp"

namespace rouse {
namespace {

// This function is not inlined, since a fiber may change threads between two calls, and must not reuse the address of a
// `thread_local`.
[[gnu::noinline]] std::uint64_t unseeded_random() {
  static constinit thread_local std::uint64_t state = 0;
  static constinit thread_local std::optional<unsigned> seeded_in;
  if (seeded_in != detail::fork_generation()) {
    std::random_device device;
    state = std::uniform_int_distribution<std::uint64_t>()(device);
    seeded_in = detail::fork_generation();
  }
  return detail::split_mix(state);
}

}  // namespace

std::uint64_t random() {
  detail::ThreadContext& here = detail::thread_context();
  return here.services.simulation ? detail::split_mix(here.services.random_state) : unseeded_random();
}

std::uint64_t random(std::uint64_t bound) {
  if (bound == 0) throw std::invalid_argument("rouse::random() was given a bound of 0, and no number is below that");
  // The lowest `2^64 % bound` values are rejected, because they would make some results likelier than others.
  std::uint64_t bits = random();
  while (bits < -bound % bound) bits = random();
  return bits % bound;
}

}  // namespace rouse
