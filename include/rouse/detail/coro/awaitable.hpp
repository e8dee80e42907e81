// What the language does with the operand of `co_await`, for the awaitables of other libraries.
#pragma once

#include <utility>

namespace rouse::detail {

template <class A>
concept HasMemberCoAwait = requires(A&& awaitable) { std::forward<A>(awaitable).operator co_await(); };
template <class A>
concept HasFreeCoAwait = requires(A&& awaitable) { operator co_await(std::forward<A>(awaitable)); };

/// Returns the result of the awaitable's `operator co_await`, or the awaitable itself if it has no such operator.
template <class A>
decltype(auto) get_awaiter(A&& awaitable) {
  if constexpr (HasMemberCoAwait<A>) {
    return std::forward<A>(awaitable).operator co_await();
  } else if constexpr (HasFreeCoAwait<A>) {
    return operator co_await(std::forward<A>(awaitable));
  } else {
    return static_cast<A&>(awaitable);  // NOLINT(readability-redundant-casting): the result must be an lvalue
  }
}

template <class A>
using AwaiterOf = decltype(detail::get_awaiter(std::declval<A>()));

/// A type that some coroutine can await. `await_suspend` is left out, since it may accept only one type of promise.
template <class A>
concept Awaitable = requires(AwaiterOf<A>& awaiter) {
  static_cast<bool>(awaiter.await_ready());
  awaiter.await_resume();
};

/// The type of the `co_await` expression.
template <Awaitable A>
using AwaitResult = decltype(std::declval<AwaiterOf<A>&>().await_resume());

}  // namespace rouse::detail
