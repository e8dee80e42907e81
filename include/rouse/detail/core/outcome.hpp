#pragma once

#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include <rouse/core/future.hpp>
#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/core/erased_future.hpp>

// g++ loses track of which member of the union is alive, and would warn in users' builds.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

namespace rouse::detail {

/// Holds a future's result until the result is read: nothing, a value or an exception.
template <class T>
class Outcome {
  struct ClearOnExit {
    // A call of this on the path of an exception would keep the guard in memory on every other path too.
    [[gnu::always_inline]] ~ClearOnExit() { outcome->clear(); }
    Outcome* outcome;
  };

 public:
  Outcome() noexcept {}  // NOLINT(modernize-use-equals-default): the union would delete it
  Outcome(Outcome&& other) noexcept(std::is_nothrow_move_constructible_v<Value<T>>) {
    if (other.has_value()) set_value(std::move(other.value));
    if (other.has_exception()) set_exception(other.take_exception());
  }
  ~Outcome() { clear(); }

  OutcomeKind kind() const noexcept { return kind_; }
  bool is_empty() const noexcept { return kind_ == OutcomeKind::nothing; }
  bool has_value() const noexcept { return kind_ == OutcomeKind::value; }
  bool has_exception() const noexcept { return kind_ == OutcomeKind::exception; }

  /// The outcome must be empty.
  template <class... Args>
  void set_value(Args&&... args) {
    ROUSE_ASSERT(is_empty(), "a value is stored only in an empty outcome");
    ::new (static_cast<void*>(std::addressof(value))) Stored<Value<T>>(std::forward<Args>(args)...);
    kind_ = OutcomeKind::value;
  }

  /// Keeps what `make()` returns, and constructs a large value in place. The outcome must be empty.
  template <class Make>
  void set_value_from(Make make) {
    if constexpr (std::is_void_v<T>) {
      make();
      set_value();
    } else if constexpr (is_boxed<T>) {
      set_value(FromCall(), make);
    } else {
      set_value(make());
    }
  }

  void set_exception(std::exception_ptr thrown) noexcept {
    clear();
    std::construct_at(&exception, std::move(thrown));
    kind_ = OutcomeKind::exception;
  }

  /// Moves the value out, or throws the exception. The outcome must not be empty, and is empty afterwards.
  Value<T> take() { return extract(); }

  /// Does `take` without a temporary, for moving the value into another object. The moved-from value is destroyed along
  /// with `guard`, at the end of the caller's full expression.
  Value<T>&& extract(ClearOnExit&& guard = {}) {
    ROUSE_ASSERT(!is_empty(), "an outcome is taken only after it was set, and only once");
    guard.outcome = this;
    if (has_exception()) [[unlikely]]
      rethrow();
    return std::move(detail::unbox(value));
  }

  /// The outcome must hold an exception.
  const std::exception_ptr& peek_exception() const noexcept { return exception; }

  /// Returns the exception, or null if there is none. In either case the outcome is empty afterwards.
  std::exception_ptr take_exception() noexcept {
    const ClearOnExit guard{this};
    return has_exception() ? std::move(exception) : nullptr;
  }

  void clear() noexcept {
    if (has_value()) std::destroy_at(std::addressof(value));
    if (has_exception()) [[unlikely]]
      std::destroy_at(&exception);
    kind_ = OutcomeKind::nothing;
  }

  /// Polls `future`, and keeps its value or exception. Returns true once the future has ended. The function is always
  /// inlined, because a call would cost as much as polling a ready future does.
  template <class F>
  [[gnu::always_inline]] bool poll(F& future, Context& cx) noexcept {
    try {
      auto answer = future.poll(cx);
      if (answer.is_pending()) return false;
      if constexpr (std::is_void_v<T>) {
        set_value();
      } else {
        // A boxed value is handed over with its box, which needs no allocation and so cannot fail.
        set_value(std::move(answer.stored_value()));
      }
    } catch (...) {
      set_exception(std::current_exception());
    }
    return true;
  }

  /// Does for one step of a drain what `poll` does for a poll. The outcome stays empty if the future ends without a
  /// result.
  template <class F>
  bool drain(F& future, Context& cx) noexcept {
    try {
      auto answer = rouse::poll_cancel(future, cx);
      if (answer.is_pending()) return false;
      if (auto& late = answer.ready_value()) set_value(std::move(*late));
    } catch (...) {
      set_exception(std::current_exception());
    }
    return true;
  }

  /// Turns the outcome into the answer of a drain that has ended, or throws the exception.
  Drain<T> take_drained() {
    if (is_empty()) return std::nullopt;
    return ready_with_some<T>(extract());
  }

 private:
  [[noreturn, gnu::noinline]] void rethrow() { std::rethrow_exception(take_exception()); }

  union {
    Stored<Value<T>> value;
    std::exception_ptr exception;
  };
  OutcomeKind kind_ = OutcomeKind::nothing;
};

}  // namespace rouse::detail

#pragma GCC diagnostic pop
