#pragma once

#include <cstdint>
#include <type_traits>

#include <rouse/coro/task.hpp>
#include <rouse/flow/parallel.hpp>

// g++ 12 warns wrongly about a coroutine in a header whose frame holds a local lambda.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif

namespace rouse::detail {

/// A loop over the numbers from 0 on, with the types of its index and its body erased.
class Loop {
 public:
  /// Runs the body for each number from `first` up to but not including `last`.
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

/// Awaits the futures that `fn` returns for `count` indices, each as a fork of its own.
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

}  // namespace rouse::detail

#pragma GCC diagnostic pop
