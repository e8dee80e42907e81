#pragma once

#include <utility>

#include <rouse/core/waker.hpp>

namespace rouse::detail {

/// Reaches inside a `Waker`, for code that keeps the waker's reference as a plain pointer, which two threads can read
/// at once.
struct WakerAccess {
  static Wakeable* target(const Waker& waker) noexcept { return waker.target_; }
  static Wakeable* detach(Waker waker) noexcept { return std::exchange(waker.target_, nullptr); }
};

/// A `Waker` that holds no reference of its own, so that lending it to one poll costs no atomic operation. The target
/// must outlive the `LentWaker`.
class LentWaker {
 public:
  explicit LentWaker(Wakeable& target) noexcept : waker_(&target) {}
  LentWaker(const LentWaker&) = delete;
  LentWaker& operator=(const LentWaker&) = delete;
  ~LentWaker() { WakerAccess::detach(std::move(waker_)); }

  const Waker& get() const noexcept { return waker_; }

 private:
  Waker waker_;
};

}  // namespace rouse::detail
