#pragma once

#include <exception>

#include <rouse/core/context.hpp>
#include <rouse/core/inspector.hpp>
#include <rouse/detail/core/undrained.hpp>

namespace rouse::detail {

enum class OutcomeKind : unsigned char { nothing, value, exception };

/// A future of any type, together with the place that keeps its outcome. Coroutines, fibers, combinators and the
/// scheduler all drive futures through this interface, so their logic is compiled once, in the library.
///
/// `Base` lets a class that has another interface keep a single pointer to its virtual functions. A task needs that
/// saving: a second pointer would grow the smallest task from 96 bytes to 104, which the pool rounds up to 112.
template <class Base>
class BasicErasedFuture : public Base {
 public:
  // `poll`, `drain` and `advance` return true once the future has ended. The future's value or exception is then the
  // outcome.
  virtual bool poll(Context& cx) noexcept = 0;
  /// Takes one step of `poll_cancel`. The outcome stays empty unless the future finishes in spite of the cancellation,
  /// or throws.
  virtual bool drain(Context& cx) noexcept = 0;
  bool advance(Context& cx, bool cancel) noexcept {
    if (cancel) [[unlikely]]
      return drain(cx);
    return poll(cx);
  }

  /// Returns false only if the future has no `poll_cancel`, so that `drain` does nothing.
  virtual bool needs_drain() const noexcept { return true; }
  /// Only a coroutine asks this, of the future that it waits for, and passes the start of its frame. See
  /// `undrained.hpp`.
  virtual Undrained undrained_leaf(const void*) noexcept { return {}; }
  virtual void describe(Inspector& inspector) const = 0;

  // The remaining functions are for a future that has ended.
  virtual OutcomeKind outcome_kind() const noexcept = 0;
  bool has_outcome() const noexcept { return outcome_kind() != OutcomeKind::nothing; }
  bool has_value() const noexcept { return outcome_kind() == OutcomeKind::value; }
  bool has_failed() const noexcept { return outcome_kind() == OutcomeKind::exception; }

  /// Empties the outcome. Returns the exception if the outcome was an exception, and otherwise null.
  virtual std::exception_ptr discard_outcome() noexcept = 0;
  /// Takes the exception out, or returns null if the future did not throw. A value stays where it is.
  std::exception_ptr take_exception() noexcept { return has_failed() ? discard_outcome() : nullptr; }

 protected:
  ~BasicErasedFuture() = default;
};

struct NoBase {};
using ErasedFuture = BasicErasedFuture<NoBase>;

}  // namespace rouse::detail
