#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include <rouse/core/future.hpp>
#include <rouse/detail/core/closure_guard.hpp>

namespace rouse {
namespace detail {

template <class Fn, bool fragile>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] PollFn {
 public:
  static constexpr bool from_fragile_closure = fragile;

  explicit PollFn(Fn fn) : fn_(std::move(fn)) {}
  auto poll(Context& cx) { return fn_(cx); }

 private:
  Fn fn_;
};

}  // namespace detail

/// A future whose `poll` is `fn`.
///
/// Cancel safety: `fn` is destroyed, and the futures that it polls are not drained.
template <class Fn>
  requires detail::AnyPoll<std::invoke_result_t<std::decay_t<Fn>&, Context&>>
auto poll_fn(Fn&& fn) {
  return detail::PollFn<std::decay_t<Fn>, detail::is_fragile_closure<Fn>>(std::forward<Fn>(fn));
}

}  // namespace rouse
