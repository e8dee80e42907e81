#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <memory>
#include <utility>

#include <rouse/core/errors.hpp>
#include <rouse/detail/core/atomics.hpp>

namespace rouse {
namespace detail {

class CountedWakeable;
struct WakerAccess;

/// What a `Waker` points to and holds a reference on: a task, a sleeping thread, or a user's object.
class Wakeable {
 public:
  Wakeable(const Wakeable&) = delete;
  Wakeable& operator=(const Wakeable&) = delete;

  virtual void retain() noexcept = 0;
  virtual void release() noexcept = 0;
  virtual void wake_by_ref() noexcept = 0;
  virtual void wake_and_release() noexcept {
    wake_by_ref();
    release();
  }
  /// `wake_and_release`, for a caller that holds a lock and has no memory to put the call off. A waker that may run
  /// users' code must not be called there, and adds itself to the list `postponed` instead.
  virtual void wake_under_lock([[maybe_unused]] CountedWakeable*& postponed) noexcept { wake_and_release(); }

 protected:
  Wakeable() = default;
  ~Wakeable() = default;
};

/// A `Wakeable` made by `new`, with one reference to start with.
class CountedWakeable : public Wakeable {
 public:
  void retain() noexcept final;
  void release() noexcept final;
  void wake_under_lock(CountedWakeable*& postponed) noexcept final;
  /// Makes the calls that `wake_under_lock` has put off.
  static void wake_postponed(CountedWakeable* first) noexcept;

 protected:
  virtual ~CountedWakeable() = default;

 private:
  std::atomic<std::size_t> references_ = 1;
  /// Each holds a reference. The first puts this in its caller's list, and the later ones ride along.
  Atomic<std::size_t> postponed_wakes_{0};
  Plain<CountedWakeable*> next_postponed_{nullptr};
};

}  // namespace detail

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

namespace detail {

/// For code that keeps a waker's reference as a plain pointer, which two threads can read at once.
struct WakerAccess {
  static Wakeable* target(const Waker& waker) noexcept { return waker.target_; }
  static Wakeable* detach(Waker waker) noexcept { return std::exchange(waker.target_, nullptr); }
};

/// A `Waker` that counts no reference, for the length of one poll.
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

template <class W>
class SharedWakeable final : public CountedWakeable {
 public:
  explicit SharedWakeable(std::shared_ptr<W> target) noexcept : target_(std::move(target)) {}
  void wake_by_ref() noexcept override { target_->wake(); }

 private:
  std::shared_ptr<W> target_;
};

}  // namespace detail

/// A waker for an executor of your own. `target->wake()` may be called from any thread, and must not throw or block.
template <class W>
  requires requires(W& target) { target.wake(); }
Waker make_waker(std::shared_ptr<W> target) {
  if (!target) detail::throw_usage_error("make_waker() was given a null pointer");
  return Waker(new detail::SharedWakeable<W>(std::move(target)));
}

}  // namespace rouse
