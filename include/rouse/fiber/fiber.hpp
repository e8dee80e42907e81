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

/// What `fiber` takes beside the function.
struct FiberOptions {
  static constexpr std::size_t least_stack_size = std::size_t{16} << 10;
  static constexpr std::size_t most_stack_size = std::size_t{1} << 30;

  /// Rounded up to a power of two. Only the pages that are used take memory.
  std::size_t stack_size = std::size_t{256} << 10;
};

/// A future that calls `fn()` on a stack of its own, and gives its result or exception. Inside, `rouse::wait` waits
/// for any future. The first poll takes the stack, and throws `std::system_error` if there is none to be had. A stack
/// size outside the limits throws `std::invalid_argument` at once.
///
/// Cancel safety: it drains what it waits on, and `wait` then throws `Cancelled`, which unwinds its stack. If that
/// drain gives a result, `wait` returns it and the next `wait` throws. If it has not started, `fn` is never called.
template <class Fn>
  requires std::invocable<std::decay_t<Fn>&>
auto fiber(Fn&& fn, const FiberOptions& options = {}, std::source_location place = std::source_location::current()) {
  static_assert(!detail::is_task<detail::FiberOutput<std::decay_t<Fn>>>,
                "a fiber's function must not be a coroutine, which would never run: spawn or await that directly");
  return detail::Fiber<std::decay_t<Fn>, detail::is_fragile_closure<Fn>>(std::forward<Fn>(fn), options, place);
}

/// Inside a fiber, at any depth of calls: what `co_await` is in a coroutine. The fiber may go on on another thread. An
/// lvalue is used in place. Throws `UsageError` outside a fiber, and in a coroutine or a `poll` that a fiber waits for.
///
/// Once the fiber has been cancelled, each call yields, drains its future unpolled, and throws `Cancelled`. Only
/// `wait(shield(work))` still works, which is how a destructor waits.
template <Work W>
WorkOutput<W> wait(W&& work, std::source_location place = std::source_location::current()) {
  detail::BorrowingFutureOf<W&> future(work);
  detail::LeafAwaiter leaf(future);
  detail::FiberState::wait(leaf, detail::is_shield<std::remove_cvref_t<W>>, place);
  if (!leaf.has_outcome()) [[unlikely]]
    throw Cancelled();
  return leaf.await_resume();
}

/// True where `wait` may be called.
bool in_fiber() noexcept;

}  // namespace rouse
