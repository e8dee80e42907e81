#pragma once

#include <concepts>
#include <cstddef>
#include <source_location>
#include <type_traits>
#include <utility>

#include <rouse/core/work.hpp>
#include <rouse/detail/core/closure_guard.hpp>
#include <rouse/detail/coro/awaiting.hpp>
#include <rouse/detail/fiber/fiber.hpp>
#include <rouse/flow/shield.hpp>

namespace rouse {

/// The options that `fiber` takes beside the function.
struct FiberOptions {
  static constexpr std::size_t least_stack_size = std::size_t{16} << 10;
  static constexpr std::size_t most_stack_size = std::size_t{1} << 30;

  /// The size of the stack in bytes, which is rounded up to a power of two. Only the pages that are used take memory.
  std::size_t stack_size = std::size_t{256} << 10;
};

/// Returns a future that calls `fn()` on a stack of its own, and gives what `fn` returns. Inside `fn`, `rouse::wait`
/// waits for any future. The first poll allocates the stack.
///
/// Errors: the future throws what `fn` throws, or `std::system_error` if no stack can be had. `fiber` itself throws
/// `std::invalid_argument` if the stack size is outside the limits.
///
/// Cancel safety: the future that the fiber is waiting for is drained, and `wait` then throws `Cancelled`, which
/// unwinds the fiber's stack. If the drain gives a result, `wait` returns that result and the next `wait` throws. If
/// the fiber has not started, `fn` is never called.
///
/// Needs draining: yes, once it has been polled.
template <class Fn>
  requires std::invocable<std::decay_t<Fn>&>
auto fiber(Fn&& fn, const FiberOptions& options = {}, std::source_location place = std::source_location::current()) {
  static_assert(!detail::is_task<detail::FiberOutput<std::decay_t<Fn>>>,
                "a fiber's function must not be a coroutine, which would never run: spawn or await that directly");
  return detail::Fiber<std::decay_t<Fn>, detail::is_miscompiled_closure<Fn>>(std::forward<Fn>(fn), options, place);
}

/// Suspends the calling fiber until `work` has ended, and returns its result. `wait` is to a fiber what `co_await` is
/// to a coroutine, but works at any depth of calls. The fiber may resume on another thread. If `work` is an lvalue, it
/// is used in place.
///
/// Once the fiber has been cancelled, each call yields, drains its future without polling it, and throws `Cancelled`.
/// Only `wait(shield(work))` still works, which is how a destructor can wait.
///
/// Errors: throws the exception of `work`, or `Cancelled` once the fiber has been cancelled. Throws `UsageError`
/// outside a fiber, and also inside a coroutine or a `poll` that a fiber is waiting for.
template <Work W>
inline WorkOutput<W> wait(W&& work, std::source_location place = std::source_location::current()) {
  detail::BorrowingFutureOf<W&> future(work);
  detail::LeafAwaiter leaf(future);
  detail::FiberState::wait(leaf, detail::is_shield<std::remove_cvref_t<W>>, place);
  if (!leaf.has_outcome()) [[unlikely]]
    throw Cancelled();
  return leaf.await_resume();
}
/// Not for users. Refuses an argument that is not a future.
template <int = 0>
void wait(detail::NotWork);

/// Returns true where `wait` may be called.
bool in_fiber() noexcept;

}  // namespace rouse
