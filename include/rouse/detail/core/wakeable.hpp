// The targets of wakers. Any thread that holds a reference to a target may call any of its virtual functions, at the
// same time as other threads do.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

#include <rouse/detail/core/atomics.hpp>

namespace rouse::detail {

class CountedWakeable;

/// What a `Waker` points to and holds a reference to: a task, a parked thread, or a user's object.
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
  /// Does `wake_and_release` for a caller that holds a lock and has no memory to postpone the call by itself. A target
  /// whose wake may run users' code must not be woken under the lock, so it adds itself to the list `postponed`
  /// instead.
  virtual void wake_under_lock([[maybe_unused]] CountedWakeable*& postponed) noexcept { wake_and_release(); }

 protected:
  Wakeable() = default;
  ~Wakeable() = default;
};

/// A `Wakeable` that is made by `new`, starts with one reference, and deletes itself when the last reference is
/// released.
class CountedWakeable : public Wakeable {
 public:
  void retain() noexcept final;
  void release() noexcept final;
  void wake_under_lock(CountedWakeable*& postponed) noexcept final;
  /// Makes the wakes that `wake_under_lock` has postponed. The caller must have released its lock.
  static void wake_postponed(CountedWakeable* first) noexcept;

 protected:
  virtual ~CountedWakeable() = default;

 private:
  std::atomic<std::size_t> references_ = 1;
  /// The number of postponed wakes, each of which holds a reference. The first wake links this object into its caller's
  /// list. Later wakes only add to the count, and the owner of that list delivers them too.
  Atomic<std::size_t> postponed_wakes_{0};
  /// Belongs to the thread that raised `postponed_wakes_` from zero, until that thread resets the count.
  Plain<CountedWakeable*> next_postponed_{nullptr};
};

/// The target of a waker from `make_waker`.
template <class W>
class SharedWakeable final : public CountedWakeable {
 public:
  explicit SharedWakeable(std::shared_ptr<W> target) noexcept : target_(std::move(target)) {}
  void wake_by_ref() noexcept override { target_->wake(); }

 private:
  std::shared_ptr<W> target_;
};

}  // namespace rouse::detail
