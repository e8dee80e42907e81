#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

#include <rouse/detail/core/atomics.hpp>

namespace rouse::detail {

class CountedWakeable;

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

template <class W>
class SharedWakeable final : public CountedWakeable {
 public:
  explicit SharedWakeable(std::shared_ptr<W> target) noexcept : target_(std::move(target)) {}
  void wake_by_ref() noexcept override { target_->wake(); }

 private:
  std::shared_ptr<W> target_;
};

}  // namespace rouse::detail
