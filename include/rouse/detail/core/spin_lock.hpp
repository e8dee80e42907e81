#pragma once

#include <rouse/detail/core/atomics.hpp>

namespace rouse::detail {

/// A lock for critical sections of a few instructions. It costs one atomic read-modify-write where a mutex costs two.
/// `unlock` is a single store, so the next thread to take the lock may destroy it at once.
class SpinLock {
 public:
  // The acquire pairs with the release in unlock().
  bool try_lock() noexcept { return !locked_.exchange(true, std::memory_order_acquire); }

  void lock() noexcept {
    if (!try_lock()) [[unlikely]]
      lock_contended();
  }

  // The release pairs with the acquire in try_lock().
  void unlock() noexcept { locked_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void lock_contended() noexcept {
    // The first back-offs are skipped: an earlier look would take the cache line from a thread that is about to use the
    // lock again.
    unsigned attempt = 3;
    // The relaxed load pairs with nothing. It is only a hint, and try_lock() does the acquire.
    do {
      ++contended_locks();
      back_off(attempt++);
    } while (locked_.load(std::memory_order_relaxed) || !try_lock());
  }

  Atomic<bool> locked_{false};
};

}  // namespace rouse::detail
