#pragma once

#include <cstdint>
#include <mutex>

#include <rouse/core/result.hpp>
#include <rouse/detail/sync/wait_list.hpp>

namespace rouse::detail {

/// The signals of one process, real or simulated, and the futures that wait for any of them.
class SignalTable {
 public:
  virtual Result<void> subscribe(int number) = 0;
  virtual void unsubscribe(int number) noexcept = 0;
  /// How often the signal has been delivered.
  virtual std::uint64_t deliveries(int number) const noexcept = 0;

  void wake_waiters() noexcept {
    Locked locked(lock);
    waiters.wake_all(locked);
  }
  void withdraw(Waiter& waiter) noexcept {
    const std::lock_guard guard(lock);
    waiters.leave(waiter);
  }

  SpinLock lock;  ///< Guards `waiters`, and what each subscription has seen.
  WaitList waiters;

 protected:
  ~SignalTable() = default;
};

}  // namespace rouse::detail
