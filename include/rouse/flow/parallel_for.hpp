#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include <rouse/core/result.hpp>
#include <rouse/coro/task.hpp>
#include <rouse/flow/parallel.hpp>

// g++ 12 takes the frame of a coroutine in a header, if it holds a local lambda, for a mistake.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif

namespace rouse {
namespace detail {

/// A loop over the numbers from 0, with its types erased.
class Loop {
 public:
  /// Runs the body for each number from `first` up to `last`.
  virtual void run(std::uint64_t first, std::uint64_t last) const = 0;

 protected:
  ~Loop() = default;
};

Task<> run_in_parallel(const Loop& loop, std::uint64_t count);

template <class Index, class Fn>
class LoopOf final : public Loop {
 public:
  LoopOf(Index start, Fn& fn) noexcept : start_(static_cast<std::uint64_t>(start)), fn_(fn) {}

  void run(std::uint64_t first, std::uint64_t last) const override {
    const auto end = static_cast<Index>(start_ + last);
    for (auto i = static_cast<Index>(start_ + first); i != end; ++i) fn_(Index(i));
  }

 private:
  std::uint64_t start_;
  Fn& fn_;
};

template <class Index, class Fn>
Task<> await_each(Index first, std::uint64_t count, Fn& fn) {
  if (count == 1) {
    auto future = fn(Index(first));
    co_await future;
  } else {
    const auto middle = static_cast<Index>(static_cast<std::uint64_t>(first) + count / 2);
    co_await parallel(await_each(first, count / 2, fn), await_each(middle, count - count / 2, fn));
  }
}

template <class Index, class Fn>
Task<> parallel_for(Index first, Index last, Fn fn) {
  if (first >= last) co_return;
  const std::uint64_t count = static_cast<std::uint64_t>(last) - static_cast<std::uint64_t>(first);
  if constexpr (Future<std::invoke_result_t<Fn&, Index>>) {
    co_await await_each(first, count, fn);
  } else {
    const LoopOf<Index, Fn> loop(first, fn);
    co_await run_in_parallel(loop, count);
  }
}

}  // namespace detail

/// Calls `fn(i)` for each `i` from `first` up to, but without, `last`, on several workers at once and in no particular
/// order. It chooses the grain by timing the calls. If `fn` returns a future, each is awaited as a fork of its own. The
/// first exception stops the loop and is rethrown.
///
/// Cancel safety: it waits for the calls that are running. Some of the others have been made, and some not.
template <std::integral First, std::integral Last, class Fn>
  requires std::invocable<std::decay_t<Fn>&, std::common_type_t<First, Last>>
detail::FragileIf<Task<>, detail::is_fragile_closure<Fn>> parallel_for(First first, Last last, Fn&& fn) {
  using Index = std::common_type_t<First, Last>;
  if (std::cmp_greater_equal(+first, +last)) return detail::parallel_for(Index(), Index(), std::forward<Fn>(fn));
  if (std::cmp_not_equal(+first, +static_cast<Index>(first))) {
    throw std::invalid_argument("parallel_for has a negative first index and an unsigned last one: use one type");
  }
  return detail::parallel_for(static_cast<Index>(first), static_cast<Index>(last), std::forward<Fn>(fn));
}

}  // namespace rouse

#pragma GCC diagnostic pop
