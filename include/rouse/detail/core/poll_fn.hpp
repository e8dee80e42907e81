#pragma once

#include <utility>

#include <rouse/core/future.hpp>

namespace rouse::detail {

/// The future that `poll_fn` returns.
template <class Fn, bool miscompiled>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] PollFn {
 public:
  static constexpr bool from_miscompiled_closure = miscompiled;

  explicit PollFn(Fn fn) : fn_(std::move(fn)) {}
  auto poll(Context& cx) { return fn_(cx); }

 private:
  Fn fn_;
};

}  // namespace rouse::detail
