#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include <rouse/core/work.hpp>
#include <rouse/detail/core/closure_guard.hpp>
#include <rouse/detail/core/drain_guard.hpp>
#include <rouse/detail/core/outcome.hpp>
#include <rouse/detail/coro/awaiting.hpp>
#include <rouse/flow/shield.hpp>

namespace rouse {

/// What `fiber` takes beside the function.
struct FiberOptions {
  static constexpr std::size_t least_stack_size = std::size_t{16} << 10;
  static constexpr std::size_t most_stack_size = std::size_t{1} << 30;

  /// Rounded up to a power of two. Only the pages that are used take memory.
  std::size_t stack_size = std::size_t{256} << 10;
};

namespace detail {

class Stack;

/// The part of a fiber that does not depend on its function.
class FiberState {
 public:
  /// Suspends the running fiber until the leaf has ended. It has no outcome if the fiber was cancelled.
  static void wait(ErasedFuture& leaf, bool is_shield, std::source_location place);

  /// True once the function has ended. Throws `std::system_error` if there is no stack to start it on.
  bool step(Context& cx, bool cancel);
  void describe(Inspector& inspector) const;
  bool is_waiting() const noexcept { return leaf_ != nullptr; }

 protected:
  /// With `has_destructor` it takes a stack even if it is cancelled first, to destroy the function there.
  FiberState(const FiberOptions& options, std::source_location place, bool has_destructor);
  FiberState(FiberState&&) noexcept = default;
  ~FiberState() = default;

  /// Calls the function, on the fiber's stack.
  virtual void run() noexcept = 0;
  bool is_cancelled() const noexcept { return cancelled_; }
  /// For `run`, in a handler. Null for the `Cancelled` by which this fiber was unwound.
  std::exception_ptr current_failure() const noexcept;

 private:
  void start();
  bool drain_leaf(Context& cx) noexcept;

  Stack* stack_ = nullptr;
  /// What it waits for. While this is set, the code that runs is that future's and not the function's.
  ErasedFuture* leaf_ = nullptr;
  Context* cx_ = nullptr;
  std::source_location made_at_;
  std::source_location waits_at_;
  unsigned stack_size_;
  bool has_destructor_;
  bool cancelled_ = false;
  bool refuses_wait_ = false;
  DrainGuard under_way_;
};

template <class Fn>
using FiberOutput = std::remove_cvref_t<std::invoke_result_t<Fn&>>;

template <class Fn, bool fragile>
class [[nodiscard("a fiber does nothing until it is awaited or spawned")]] Fiber final
    : public FiberState,
      public Stepped<Fiber<Fn, fragile>, FiberOutput<Fn>> {
 public:
  static constexpr const char* name = "fiber";
  static constexpr bool from_fragile_closure = fragile;

  template <class Callable>
  Fiber(Callable&& fn, const FiberOptions& options, std::source_location place)
      : FiberState(options, place, !std::is_trivially_destructible_v<Fn>),
        fn_(std::in_place, std::forward<Callable>(fn)) {}

  Drain<FiberOutput<Fn>> result() { return outcome_.take_drained(); }

 private:
  void run() noexcept override {
    if (!is_cancelled()) call();
    fn_.reset();  // here, so that its captures' destructors may wait too
  }

  void call() noexcept {
    try {
      outcome_.set_value_from([this]() -> decltype(auto) { return std::invoke(*fn_); });
    } catch (...) {
      if (std::exception_ptr failure = current_failure()) outcome_.set_exception(std::move(failure));
    }
  }

  std::optional<Fn> fn_;
  Outcome<FiberOutput<Fn>> outcome_;
};

template <class F>
inline constexpr bool is_shield = false;
template <class F, bool fragile>
inline constexpr bool is_shield<Shield<F, fragile>> = true;

}  // namespace detail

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
