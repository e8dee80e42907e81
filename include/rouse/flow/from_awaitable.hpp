#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include <rouse/detail/flow/from_awaitable.hpp>

namespace rouse {

/// Makes a future of another library's awaitable, or of a callable that returns one. The first poll begins the wait.
/// `await_resume` is called on the thread that resumes the awaitable, and the awaiting task then goes on in its own
/// runtime. The future gives the result. An lvalue reference comes as a `std::reference_wrapper`, and an rvalue
/// reference as a value.
///
/// An awaitable that is an lvalue is used in place, and must outlive the future. An rvalue is moved into the future. An
/// rvalue that cannot be moved is used in place too, so await its future at once, in the same expression.
///
/// Errors: the future throws the awaitable's exception. If the other library destroys the coroutine instead of resuming
/// it, the future throws `std::system_error` with `Errc::closed`.
///
/// Cancel safety: a wait that has not begun never begins. C++ has no way to interrupt one that has, so the drain waits
/// for it and gives its result, and the awaitable may borrow.
///
/// Needs draining: yes, once it has been polled.
template <class A>
  requires detail::Awaitable<A> || detail::MakesAwaitable<A>
auto from_awaitable(A&& awaitable, [[maybe_unused]] detail::FullExpression&& expression = {}) {
  constexpr bool is_callable = detail::MakesAwaitable<A>;
  using Source = std::conditional_t<is_callable, std::decay_t<A>, A>;
  static_assert(detail::AcceptsAnyPromise<Source>,
                "this awaitable needs its own library's promise type: await it in a coroutine of that library, and "
                "pass that coroutine's result on with rouse::from_callback");
  constexpr bool miscompiled = detail::is_miscompiled_closure<A> && (is_callable || std::is_aggregate_v<A>);
  if constexpr (is_callable || std::move_constructible<A>) {
    return detail::FromAwaitable<Source, miscompiled>(std::in_place, std::forward<A>(awaitable));
  } else {
    return detail::FromImmovable<A, miscompiled>(std::forward<A>(awaitable), expression);
  }
}

}  // namespace rouse
