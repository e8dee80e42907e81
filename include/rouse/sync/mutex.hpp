#pragma once

#include <concepts>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include <rouse/detail/sync/guard.hpp>

namespace rouse {

/// A value that one task at a time can reach. A task may hold the lock across a `co_await`. The lock is not recursive.
/// A running task may take it ahead of waiting tasks, but no waiter that is still polled starves. A mutex must outlive
/// its guards and waiters.
template <class T = void>
class Mutex {
 public:
  /// Holds the lock until it is destroyed, and gives access to the value. A guard can be moved to another task or
  /// thread.
  using Guard = detail::Guard<Mutex, Value<T>, 1>;
  using Lock = detail::Acquire<Mutex, Guard>;

  /// Makes a lock whose value is value-initialised, moved from `value`, or constructed in place from `args`. A dump
  /// names the lock by the place of this call.
  Mutex(detail::MadeAt made = std::source_location::current()) noexcept(
      std::is_nothrow_default_constructible_v<Value<T>>)
      : made_at_(made.place) {}
  explicit Mutex(Value<T> value, detail::MadeAt made = std::source_location::current())
      : made_at_(made.place), value_(std::move(value)) {}
  template <class... Args>
    requires(sizeof...(Args) > 0) && std::constructible_from<Value<T>, Args...>
  explicit Mutex(detail::InPlaceAt made, Args&&... args) : made_at_(made.place), value_(std::forward<Args>(args)...) {}
  // The overload above cannot serve: a `T` such as `std::any` would take the tag for its value, and clang 22 would ask
  // whether a nested `T` can be constructed before its enclosing class is complete.
  template <std::same_as<std::in_place_t> Tag>
    requires std::constructible_from<Value<T>>
  explicit Mutex(Tag) : value_() {}

  /// Waits for the lock, and gives a `Guard`.
  ///
  /// Errors: none.
  ///
  /// Cancel safety: a cancelled call has no effect.
  Lock lock() noexcept ROUSE_LIFETIMEBOUND { return {*this, 1}; }

  /// Takes the lock without waiting. Returns `std::nullopt` if the lock is held, or is reserved for a waiter.
  std::optional<Guard> try_lock() noexcept ROUSE_LIFETIMEBOUND { return lock().try_now(); }

 private:
  friend Guard;
  friend Lock;
  static constexpr const char* description = "a Mutex";

  detail::Awaited as_awaited() const noexcept {
    return {.kind = "Mutex", .type_of = detail::signature_with<T>(), .made_at = made_at_};
  }

  detail::PermitPool pool_{1};
  std::source_location made_at_;
  detail::HolderRecord holder_;
  Value<T> value_{};
};

}  // namespace rouse
