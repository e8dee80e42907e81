#pragma once

#include <concepts>
#include <memory>
#include <utility>

#include <rouse/core/errors.hpp>
#include <rouse/detail/core/wakeable.hpp>

namespace rouse {
namespace detail {
struct WakerAccess;
}

/// Asks for a future to be polled again. A waker works from any thread and at any time, even after the runtime is gone.
/// A copy of a waker is a clone that wakes the same target. A default-constructed waker wakes nothing.
class Waker {
 public:
  Waker() noexcept = default;
  /// Not for users. Takes over one reference to `target`.
  explicit Waker(detail::Wakeable* target) noexcept : target_(target) {}

  Waker(const Waker& other) noexcept : target_(other.target_) {
    if (target_) target_->retain();
  }
  Waker(Waker&& other) noexcept : target_(std::exchange(other.target_, nullptr)) {}

  /// The assignment costs nothing if both wakers have the same target, so a future can simply assign `cx.waker()` at
  /// every poll.
  Waker& operator=(const Waker& other) noexcept {
    if (this != &other && !will_wake(other)) *this = Waker(other);
    return *this;
  }
  Waker& operator=(Waker&& other) noexcept {
    const Waker old(std::exchange(target_, std::exchange(other.target_, nullptr)));
    return *this;
  }

  ~Waker() {
    if (target_) target_->release();
  }

  /// Wakes the target, and leaves this waker empty.
  void wake() noexcept {
    if (target_) std::exchange(target_, nullptr)->wake_and_release();
  }

  /// Wakes the target, and leaves this waker as it is.
  void wake_by_ref() const noexcept {
    if (target_) target_->wake_by_ref();
  }

  /// Returns true if this waker and `other` are clones of one waker.
  bool will_wake(const Waker& other) const noexcept { return target_ == other.target_; }

  /// Returns false if this waker is empty, and so wakes nothing.
  explicit operator bool() const noexcept { return target_ != nullptr; }

 private:
  friend struct detail::WakerAccess;

  detail::Wakeable* target_ = nullptr;
};

/// Makes a waker for an executor of your own. Each wake calls `target->wake()`, which may be called from any thread,
/// and must not throw or block.
template <class W>
  requires requires(W& target) { target.wake(); }
/// Errors: throws `UsageError` if `target` is null.
Waker make_waker(std::shared_ptr<W> target) {
  if (!target) detail::throw_usage_error("make_waker() was given a null pointer");
  return Waker(new detail::SharedWakeable<W>(std::move(target)));
}

}  // namespace rouse
