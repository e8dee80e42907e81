// The future of `from_awaitable` makes the three calls of `co_await` itself, and hands the awaiter a small coroutine
// that stands for the future. From the call of `await_suspend` until `done_` opens, the awaiter and the outcome belong
// to whichever thread resumes or destroys that coroutine.
#pragma once

#include <concepts>
#include <coroutine>
#include <exception>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include <rouse/detail/core/closure_guard.hpp>
#include <rouse/detail/core/outcome.hpp>
#include <rouse/detail/coro/awaitable.hpp>
#include <rouse/detail/sync/latch.hpp>
#include <rouse/detail/thread/drain_guard.hpp>

namespace rouse::detail {

class ForeignWait;

/// The promise of the coroutine that an awaiter is given. The frame frees itself when it has been resumed.
class FromAwaitablePromise {
 public:
  struct Coroutine {
    using promise_type = FromAwaitablePromise;
    std::coroutine_handle<FromAwaitablePromise> handle;
  };

  explicit FromAwaitablePromise(ForeignWait& wait) noexcept : wait_(wait) {}
  ~FromAwaitablePromise();

  Coroutine get_return_object() noexcept { return {std::coroutine_handle<FromAwaitablePromise>::from_promise(*this)}; }
  std::suspend_always initial_suspend() noexcept { return {}; }
  std::suspend_never final_suspend() noexcept { return {}; }
  void return_void() noexcept {}
  void unhandled_exception() noexcept { std::terminate(); }

 private:
  ForeignWait& wait_;
};

using ForeignHandle = std::coroutine_handle<FromAwaitablePromise>;

/// The part of the future that does not depend on the awaitable.
class ForeignWait {
 public:
  Undrained undrained_part() const noexcept { return under_way_.undrained_part("foreign awaitable"); }
  void describe(Inspector& inspector) const { inspector.waits_for("a foreign awaitable"); }

 protected:
  ForeignWait() noexcept = default;
  ForeignWait(ForeignWait&& other) noexcept : under_way_(std::move(other.under_way_)) {}
  virtual ~ForeignWait() = default;

  bool is_under_way() const noexcept { return under_way_.is_open(); }
  /// Makes the coroutine and suspends it in the awaiter. The wait is under way afterwards, unless this throws.
  void begin();
  /// Returns true once the coroutine is gone. The outcome is then empty if the coroutine was never resumed.
  bool poll_end(Context& cx) noexcept;
  [[noreturn]] static void throw_destroyed();

 private:
  friend FromAwaitablePromise;

  static FromAwaitablePromise::Coroutine make_coroutine(ForeignWait& wait);

  /// Calls `await_suspend`, and returns the coroutine to resume next.
  virtual std::coroutine_handle<> suspend(ForeignHandle handle) = 0;
  /// Keeps what `await_resume` returns or throws.
  virtual void resume() noexcept = 0;
  /// Destroys the awaiter, and the awaitable if the future owns it.
  virtual void destroy_operand() noexcept = 0;

  Latch done_;
  DrainGuard under_way_;
  bool was_resumed_ = false;
};

/// Holds an object or a reference, which a call makes in place, so that an object need not be movable.
template <class T>
struct Returned {
  template <class Make>
  Returned(FromCall, Make make) : value(make()) {}
  T&& get() noexcept { return static_cast<T&&>(value); }

  T value;
};

template <class A>
concept MakesAwaitable = !Awaitable<A> && Awaitable<std::invoke_result_t<std::decay_t<A>&>>;

/// `Source` is an awaitable, a reference to one, or a callable that returns one.
template <class Source>
decltype(auto) operand_from(Source& source) {
  if constexpr (Awaitable<Source>) {
    return static_cast<Source&&>(source);
  } else {
    return std::invoke(source);
  }
}

template <class Source>
using OperandOf = decltype(detail::operand_from<Source>(std::declval<Source&>()));

template <class Source>
concept AcceptsAnyPromise =
    requires(AwaiterOf<OperandOf<Source>>& awaiter) { awaiter.await_suspend(std::declval<ForeignHandle>()); };

/// A future cannot give a reference.
template <class R>
using WithoutReference = std::conditional_t<std::is_lvalue_reference_v<R>,
                                            std::reference_wrapper<std::remove_reference_t<R>>, std::remove_cvref_t<R>>;

/// The future that `from_awaitable` returns.
template <class Source, bool miscompiled>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] FromAwaitable final : public ForeignWait {
  using Operand = OperandOf<Source>;
  using Awaiter = AwaiterOf<Operand>;
  using Output = WithoutReference<AwaitResult<Operand>>;

 public:
  static constexpr bool from_miscompiled_closure = miscompiled;

  template <class A>
  FromAwaitable(std::in_place_t, A&& source)
      : source_(std::in_place, FromCall(), [&]() -> Source { return std::forward<A>(source); }) {}
  // A future is only moved before its first poll, so the other members are still empty.
  FromAwaitable(FromAwaitable&& other) noexcept(std::is_nothrow_move_constructible_v<Source>)
      : ForeignWait(std::move(other)), source_(std::move(other.source_)) {}  // NOLINT(bugprone-use-after-move)
  ~FromAwaitable() override { detail::drain_if_under_way(*this); }

  Poll<Output> poll(Context& cx) {
    if (!is_under_way()) {
      if (operand_ || !source_) throw_usage_error("from_awaitable was polled again after it had finished");
      if (!cx.spend_budget()) return pending;
      operand_.emplace(FromCall(), [this]() -> Operand { return detail::operand_from<Source>(source_->value); });
      awaiter_.emplace(FromCall(), [this]() -> Awaiter { return detail::get_awaiter(operand_->get()); });
      awaiter_->value.await_ready() ? resume() : begin();
    }
    if (is_under_way() && !poll_end(cx)) return pending;
    if (outcome_.is_empty()) throw_destroyed();
    return detail::ready_with<Output>(outcome_.extract());
  }

  Drain<Output> poll_cancel(Context& cx) {
    if (is_under_way() && !poll_end(cx)) return pending;
    return outcome_.take_drained();
  }

 private:
  std::coroutine_handle<> suspend(ForeignHandle handle) override {
    if constexpr (AcceptsAnyPromise<Source>) {
      const auto call = [&] { return awaiter_->value.await_suspend(ForeignHandle(handle)); };
      if constexpr (std::is_void_v<decltype(call())>) {
        call();
      } else if constexpr (std::same_as<decltype(call()), bool>) {
        if (!call()) return handle;
      } else {
        return call();
      }
    }
    return std::noop_coroutine();
  }

  void resume() noexcept override {
    try {
      outcome_.set_value_from([this]() -> Output { return awaiter_->value.await_resume(); });
    } catch (...) {
      outcome_.set_exception(std::current_exception());
    }
  }

  void destroy_operand() noexcept override {
    awaiter_.reset();
    operand_.reset();
    source_.reset();
  }

  std::optional<Returned<Source>> source_;
  std::optional<Returned<Operand>> operand_;
  std::optional<Returned<Awaiter>> awaiter_;
  Outcome<Output> outcome_;
};

/// A default argument of this type dies along with the caller's temporaries, and then clears `*watcher`.
struct FullExpression {
  FullExpression() noexcept {}  // NOLINT(modernize-use-equals-default): g++ 12 would miscompile an aggregate
  FullExpression(const FullExpression&) = delete;
  ~FullExpression() {
    if (watcher) *watcher = nullptr;
  }

  FullExpression** watcher = nullptr;
};

/// The future for a temporary that cannot be moved, and so is used in place. This future cannot be moved either, which
/// keeps it out of `spawn`.
template <class A, bool miscompiled>
class [[nodiscard("a future does nothing until it is awaited")]] FromImmovable {
 public:
  static constexpr bool from_miscompiled_closure = miscompiled;

  FromImmovable(A&& awaitable, FullExpression& expression)
      : inner_(std::in_place, std::move(awaitable)), expression_(&expression) {
    expression.watcher = &expression_;
  }
  FromImmovable(FromImmovable&&) = delete;  // To move it, pass from_awaitable a callable that returns the awaitable.
  ~FromImmovable() {
    if (expression_) expression_->watcher = nullptr;
  }

  auto poll(Context& cx) {
    if (!expression_) {
      throw_usage_error(
          "from_awaitable was given a temporary that cannot be moved, which is gone by now: await the future in the "
          "same expression, or pass a callable that returns the awaitable");
    }
    return inner_.poll(cx);
  }
  auto poll_cancel(Context& cx) { return inner_.poll_cancel(cx); }
  Undrained undrained_part() const noexcept { return inner_.undrained_part(); }
  void describe(Inspector& inspector) const { inner_.describe(inspector); }

 private:
  FromAwaitable<A&&, miscompiled> inner_;
  FullExpression* expression_;
};

}  // namespace rouse::detail
