#pragma once

#include <concepts>
#include <optional>
#include <type_traits>

#include <rouse/core/context.hpp>
#include <rouse/core/inspector.hpp>
#include <rouse/core/poll.hpp>
#include <rouse/detail/core/future_helpers.hpp>

namespace rouse {

/// Anything with `Poll<T> poll(Context&)`. It may be moved until its first poll, and must not be polled once ready.
template <class F>
concept Future = requires(std::remove_reference_t<F>& future, Context& cx) {
  { future.poll(cx) } -> detail::AnyPoll;
};

/// The `T` of a future's `Poll<T>`.
template <Future F>
using OutputOf = typename decltype(std::declval<F&>().poll(std::declval<Context&>()))::Output;

/// What `poll_cancel` answers: pending, `std::nullopt` once the future can be destroyed, or its result if it finished
/// after all.
template <class T = void>
using Drain = Poll<std::optional<Value<T>>>;

/// A future that cannot vanish at once, and so has `Drain<T> poll_cancel(Context&)`.
template <class F>
concept NeedsDrain = Future<F> && requires(std::remove_reference_t<F>& future, Context& cx) { future.poll_cancel(cx); };

/// One step of giving up on any unfinished future, polled or not. Repeat it, and never `poll` again, until it is ready
/// or throws. Then destroy the future.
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
