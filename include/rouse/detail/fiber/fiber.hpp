// A fiber runs only inside a poll, on the thread that polls it, and only that thread may touch the fiber's state.
// Between polls, the fiber may move to another thread.
#pragma once

#include <exception>
#include <functional>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include <rouse/detail/core/outcome.hpp>
#include <rouse/detail/fiber/suspend.hpp>
#include <rouse/detail/thread/drain_guard.hpp>
#include <rouse/flow/shield.hpp>

namespace rouse {

struct FiberOptions;

namespace detail {

/// The part of a fiber that does not depend on its function.
class FiberState {
 public:
  /// Suspends the running fiber until the future `leaf` has ended. If the fiber is cancelled, `leaf` may end without an
  /// outcome.
  [[gnu::always_inline]] static void wait(ErasedFuture& leaf, bool is_shield, std::source_location place) {
    if (Stack* stack = begin_wait(leaf, is_shield, place)) suspend(*stack);
  }

  /// Polls or drains the fiber once. Returns true once the fiber's function has ended. Throws `std::system_error` if
  /// there is no stack to start the function on.
  bool step(Context& cx, bool cancel);
  void describe(Inspector& inspector) const;
  bool is_waiting() const noexcept { return leaf_ != nullptr; }
  Undrained undrained_part() const noexcept { return under_way_.undrained_part("fiber"); }

 protected:
  /// If the function has a destructor, the fiber takes a stack even when it is cancelled before its start, so that the
  /// function is destroyed on that stack.
  FiberState(const FiberOptions& options, std::source_location place, bool has_destructor);
  FiberState(FiberState&&) noexcept = default;
  ~FiberState() = default;

  /// Calls the function, on the fiber's stack.
  virtual void run() noexcept = 0;
  bool is_cancelled() const noexcept { return cancelled_; }
  /// Returns the exception that `run` is handling, or null if that exception is the `Cancelled` that has unwound this
  /// fiber.
  std::exception_ptr current_failure() const noexcept;

 private:
  /// Polls `leaf` for the first time. Returns the stack to suspend, or null if `leaf` has ended.
  static Stack* begin_wait(ErasedFuture& leaf, bool is_shield, std::source_location place);
  void start();
  bool drain_leaf(Context& cx) noexcept;

  Stack* stack_ = nullptr;
  /// The future that the fiber is waiting for. While this pointer is set, any code that runs belongs to that future and
  /// not to the fiber's function.
  ErasedFuture* leaf_ = nullptr;
  Context* cx_ = nullptr;
  std::source_location made_at_;
  std::source_location waits_at_;
  unsigned stack_size_;
  bool has_destructor_;
  bool cancelled_ = false;
  /// Set if the current `wait` began after the cancellation and has no shield, so its future is only drained.
  bool refuses_wait_ = false;
  DrainGuard under_way_;
};

template <class Fn>
using FiberOutput = std::remove_cvref_t<std::invoke_result_t<Fn&>>;

/// The future that `fiber` returns.
template <class Fn, bool miscompiled>
class [[nodiscard("a fiber does nothing until it is awaited or spawned")]] Fiber final
    : public FiberState,
      public Stepped<Fiber<Fn, miscompiled>, FiberOutput<Fn>> {
 public:
  static constexpr const char* name = "fiber";
  static constexpr bool from_miscompiled_closure = miscompiled;

  template <class Callable>
  Fiber(Callable&& fn, const FiberOptions& options, std::source_location place)
      : FiberState(options, place, !std::is_trivially_destructible_v<Fn>),
        fn_(std::in_place, std::forward<Callable>(fn)) {}
  Fiber(Fiber&&) = default;
  ~Fiber() { detail::drain_if_under_way(*this); }

  Drain<FiberOutput<Fn>> result() { return outcome_.take_drained(); }

 private:
  void run() noexcept override {
    if (!is_cancelled()) call();
    // The function is destroyed on the fiber's stack, so that the destructors of its captures may wait too.
    fn_.reset();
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
template <class F, bool miscompiled>
inline constexpr bool is_shield<Shield<F, miscompiled>> = true;

}  // namespace detail
}  // namespace rouse
