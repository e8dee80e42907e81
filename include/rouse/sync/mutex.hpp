#pragma once

#include <concepts>
#include <optional>
#include <utility>

#include <rouse/detail/sync/guard.hpp>

namespace rouse {

/// A value that one task at a time can reach. A task may hold the lock across a `co_await`. The lock is not recursive.
/// A running task may take it ahead of waiting tasks, but no waiter that is still polled starves. A mutex must outlive
/// its guards and waiters.
template <class T = void>
class Mutex {
 public:
  using Guard = detail::Guard<Mutex, Value<T>, 1>;
  using Lock = detail::Acquire<Mutex, Guard>;

  Mutex() = default;
  explicit Mutex(Value<T> value) : value_(std::move(value)) {}
  template <class... Args>
    requires std::constructible_from<Value<T>, Args...>
  explicit Mutex(std::in_place_t, Args&&... args) : value_(std::forward<Args>(args)...) {}

  /// Waits for the lock, and gives a `Guard`. Cancel safety: a cancelled call had no effect.
  Lock lock() noexcept { return {*this, 1}; }

  /// Returns `std::nullopt` if the lock is held, or is reserved for a waiter.
  std::optional<Guard> try_lock() noexcept { return lock().try_now(); }

 private:
  friend Guard;
  friend Lock;
  static constexpr const char* description = "a Mutex";

  detail::PermitPool pool_{1};
  Value<T> value_{};
};

}  // namespace rouse
