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

/// Asks for a future to be polled again. It works from any thread and at any time, even after the runtime is gone.
/// Copying one clones it. A default-constructed one wakes nothing.
class Waker {
 public:
  Waker() noexcept = default;
  /// Takes over one reference. Users make wakers with `make_waker`.
  explicit Waker(detail::Wakeable* target) noexcept : target_(target) {}

  Waker(const Waker& other) noexcept : target_(other.target_) {
    if (target_) target_->retain();
  }
  Waker(Waker&& other) noexcept : target_(std::exchange(other.target_, nullptr)) {}

  /// Costs nothing if both wake the same thing, so a future can simply assign `cx.waker()` at every poll.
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

  /// Wakes, and is empty afterwards.
  void wake() noexcept {
    if (target_) std::exchange(target_, nullptr)->wake_and_release();
  }

  void wake_by_ref() const noexcept {
    if (target_) target_->wake_by_ref();
  }

  /// True if both are clones of one waker.
  bool will_wake(const Waker& other) const noexcept { return target_ == other.target_; }

  /// False if it wakes nothing.
  explicit operator bool() const noexcept { return target_ != nullptr; }

 private:
  friend struct detail::WakerAccess;

  detail::Wakeable* target_ = nullptr;
};

/// A waker for an executor of your own. `target->wake()` may be called from any thread, and must not throw or block.
template <class W>
  requires requires(W& target) { target.wake(); }
Waker make_waker(std::shared_ptr<W> target) {
  if (!target) detail::throw_usage_error("make_waker() was given a null pointer");
  return Waker(new detail::SharedWakeable<W>(std::move(target)));
}

}  // namespace rouse
