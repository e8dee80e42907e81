// How a source of events, such as the reactor, plugs into the workers' parking.
#pragma once

#include <cstddef>

#include <rouse/detail/core/atomics.hpp>

namespace rouse::detail {

class Driver {
 public:
  // For the worker that holds the seat.

  /// Fetches events. With `wait` it sleeps until there is one or an `interrupt`, and may return for no reason.
  virtual void collect(bool wait) noexcept = 0;
  /// Calls the wakers for the events that were fetched, if any.
  virtual void deliver() noexcept = 0;

  // From any thread.

  /// Ends the current wait, or else the next.
  virtual void interrupt() noexcept = 0;
  /// How many descriptors it watches.
  virtual std::size_t sources() const noexcept = 0;
  /// Called once, when the workers have stopped.
  virtual void stop() noexcept = 0;

 protected:
  ~Driver() = default;
};

/// Lets one worker at a time use the driver. Whoever leaves the seat is awake, and tries to take it again before it
/// sleeps. So when all workers sleep, one of them does so in the driver.
class DriverSeat {
 public:
  /// At most once, on a worker.
  void install(Driver& driver) noexcept { driver_.store(&driver, std::memory_order_release); }
  /// Null if there is none. Pairs with install().
  Driver* driver() const noexcept { return driver_.load(std::memory_order_acquire); }

  /// Only a hint.
  bool is_vacant() const noexcept { return driver() != nullptr && !taken_.load(std::memory_order_relaxed); }

  /// Null if there is no driver, or another worker has it. Pairs with leave().
  Driver* try_take() noexcept {
    return is_vacant() && !taken_.exchange(true, std::memory_order_acquire) ? driver() : nullptr;
  }
  void leave() noexcept { taken_.store(false, std::memory_order_release); }

 private:
  alignas(cache_line) Atomic<Driver*> driver_{nullptr};
  Atomic<bool> taken_{false};
};

}  // namespace rouse::detail
