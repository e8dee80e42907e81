// A driver is a source of events that the workers wait for themselves. The epoll reactor, `io/reactor.hpp`, is the one
// that exists, and a runtime gets it with its first socket, or its first file call on io_uring.
//
// Who may touch what:
//   poll, park         The core that holds the driver lock.
//   unpark, add_to     Any thread.
//   stop               The thread that shuts the runtime down, once the workers have been joined.
#pragma once

#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/core/atomics.hpp>

namespace rouse {
struct Metrics;
}

namespace rouse::detail {

class Driver {
 public:
  /// Calls the wakers of the events that have come, and never waits.
  virtual void poll() noexcept = 0;
  /// Sleeps until there is an event, an `unpark` or the deadline, and may return for no reason. It calls no waker,
  /// because its core still counts as parked. The events are kept for the next `poll`.
  virtual void park(WakeTime deadline) noexcept = 0;
  /// Makes the current `park` return, or else the next one.
  virtual void unpark() noexcept = 0;

  /// Fills in the figures of sockets and files.
  virtual void add_to(Metrics& metrics) const noexcept = 0;
  /// Fails every operation that still waits for an event.
  virtual void stop() noexcept = 0;

 protected:
  ~Driver() = default;
};

/// Lets one core at a time use the runtime's driver. Nobody ever waits for this lock.
///
/// A core that unlocks is awake, and tries to lock again before it parks. So when all cores are parked, one of them is
/// parked in the driver.
class DriverLock {
 public:
  /// Call this at most once. The release pairs with the acquire in driver().
  void install(Driver& driver) noexcept { driver_.store(&driver, std::memory_order_release); }
  /// Null if the runtime has no driver.
  Driver* driver() const noexcept { return driver_.load(std::memory_order_acquire); }

  /// True if there is a driver, and no core is using it. The answer may be out of date.
  bool is_free() const noexcept { return driver() != nullptr && !locked_.load(std::memory_order_relaxed); }

  /// Returns null if there is no driver, or if another core has it. The acquire pairs with the release in unlock().
  Driver* try_lock() noexcept {
    return is_free() && !locked_.exchange(true, std::memory_order_acquire) ? driver() : nullptr;
  }
  void unlock() noexcept {
    ROUSE_ASSERT(locked_.load(std::memory_order_relaxed), "only the core that has locked the driver unlocks it");
    locked_.store(false, std::memory_order_release);
  }

 private:
  alignas(cache_line) Atomic<Driver*> driver_{nullptr};
  Atomic<bool> locked_{false};
};

}  // namespace rouse::detail
