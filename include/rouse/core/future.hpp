#pragma once

#include <concepts>
#include <optional>
#include <type_traits>

#include <rouse/core/context.hpp>
#include <rouse/core/inspector.hpp>
#include <rouse/core/poll.hpp>
#include <rouse/detail/core/future_helpers.hpp>
#include <rouse/detail/core/lifetime.hpp>

namespace rouse {

/// A future is any type with a member `Poll<T> poll(Context&)`. A future may be moved until its first poll begins, and
/// must not be polled again once it has answered ready.
template <class F>
concept Future = requires(std::remove_reference_t<F>& future, Context& cx) {
  { future.poll(cx) } -> detail::AnyPoll;
};

/// The `T` of a future's `Poll<T>`.
template <Future F>
using OutputOf = typename decltype(std::declval<F&>().poll(std::declval<Context&>()))::Output;

/// What `poll_cancel` answers. The answer is pending while the drain goes on, `std::nullopt` once the future can be
/// destroyed, or the future's result if the future finished in spite of the cancellation.
template <class T = void>
using Drain = Poll<std::optional<Value<T>>>;

/// A future that has a member `Drain<T> poll_cancel(Context&)`, because it may have to wait before it is destroyed, or
/// may have a result to give when it is cancelled.
template <class F>
concept NeedsDrain = Future<F> && requires(std::remove_reference_t<F>& future, Context& cx) { future.poll_cancel(cx); };

/// Takes one step in cancelling any unfinished future, whether or not the future has been polled. Repeat the call until
/// it answers ready or throws, and then destroy the future. Never call `poll` again after the first step.
template <Future F>
Drain<OutputOf<F>> poll_cancel([[maybe_unused]] F& future, [[maybe_unused]] Context& cx) {
  if constexpr (NeedsDrain<F>) {
    static_assert(std::same_as<decltype(future.poll_cancel(cx)), Drain<OutputOf<F>>>,
                  "poll_cancel must return Poll<std::optional<T>>, with the T of poll, or std::monostate for void");
    return future.poll_cancel(cx);
  } else {
    return std::nullopt;
  }
}

}  // namespace rouse
