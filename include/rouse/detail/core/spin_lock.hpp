#pragma once

#include <rouse/detail/core/atomics.hpp>

namespace rouse::detail {

/// For a few instructions' worth of work. It costs one atomic read-modify-write where a mutex costs two, and `unlock`
/// is a single store, so the next owner may free it at once.
class SpinLock {
 public:
  // Acquire here pairs with the release in unlock().
  bool try_lock() noexcept { return !locked_.exchange(true, std::memory_order_acquire); }

  void lock() noexcept {
    if (!try_lock()) [[unlikely]]
      lock_contended();
  }

  void unlock() noexcept { locked_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void lock_contended() noexcept {
    unsigned attempt = 3;  // looking sooner takes the cache line from an owner that would have used it again
    do {
      back_off(attempt++);
    } while (locked_.load(std::memory_order_relaxed) || !try_lock());  // the load is only a hint
  }

  Atomic<bool> locked_{false};
};

}  // namespace rouse::detail
