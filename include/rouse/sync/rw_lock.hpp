#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include <rouse/detail/sync/guard.hpp>
#include <rouse/detail/sync/rw_lock_state.hpp>

namespace rouse {

/// A value for many readers or one writer. Neither readers nor writers starve. The lock must outlive its guards and
/// waiters.
template <class T = void>
class RwLock {
  static constexpr std::size_t most_readers = detail::RwLockState::most_readers;

 public:
  /// Holds shared access until it is destroyed, and gives the value as `const`.
  using ReadGuard = detail::Guard<RwLock, const Value<T>, 1, true>;
  /// Holds exclusive access until it is destroyed.
  using WriteGuard = detail::Guard<RwLock, Value<T>, most_readers>;
  using Read = detail::Acquire<RwLock, ReadGuard, detail::RwLockState>;
  using Write = detail::Acquire<RwLock, WriteGuard, detail::RwLockState>;

  /// Makes a lock whose value is value-initialised, moved from `value`, or constructed in place from `args`. A dump
  /// names the lock by the place of this call.
  RwLock(detail::MadeAt made = std::source_location::current()) noexcept(
      std::is_nothrow_default_constructible_v<Value<T>>)
      : made_at_(made.place) {}
  explicit RwLock(Value<T> value, detail::MadeAt made = std::source_location::current())
      : made_at_(made.place), value_(std::move(value)) {}
  template <class... Args>
    requires(sizeof...(Args) > 0) && std::constructible_from<Value<T>, Args...>
  explicit RwLock(detail::InPlaceAt made, Args&&... args) : made_at_(made.place), value_(std::forward<Args>(args)...) {}
  // The overload above cannot serve: a `T` such as `std::any` would take the tag for its value, and clang 22 would ask
  // whether a nested `T` can be constructed before its enclosing class is complete.
  template <std::same_as<std::in_place_t> Tag>
    requires std::constructible_from<Value<T>>
  explicit RwLock(Tag) : value_() {}

  /// Waits for shared access, and gives a `ReadGuard`.
  ///
  /// Errors: none.
  ///
  /// Cancel safety: a cancelled call has no effect.
  Read read() noexcept ROUSE_LIFETIMEBOUND { return {*this, 1}; }
  /// Waits for exclusive access, and gives a `WriteGuard`, whose `downgrade()` turns it into a `ReadGuard`.
  ///
  /// Errors: none.
  ///
  /// Cancel safety: a cancelled call has no effect.
  Write write() noexcept ROUSE_LIFETIMEBOUND { return {*this, most_readers}; }

  /// Takes shared access without waiting. Returns `std::nullopt` if a writer holds the lock, or the lock is reserved
  /// for a waiting writer.
  std::optional<ReadGuard> try_read() noexcept ROUSE_LIFETIMEBOUND { return read().try_now(); }
  /// Takes exclusive access without waiting. Returns `std::nullopt` if the lock is held, or is reserved for a waiter.
  std::optional<WriteGuard> try_write() noexcept ROUSE_LIFETIMEBOUND { return write().try_now(); }

 private:
  friend ReadGuard;
  friend WriteGuard;
  friend Read;
  friend Write;
  static constexpr const char* description = "an RwLock";

  detail::Awaited as_awaited() const noexcept {
    return {.kind = "RwLock", .type_of = detail::signature_with<T>(), .made_at = made_at_};
  }

  detail::RwLockState pool_;
  std::source_location made_at_;
  detail::HolderRecord holder_;
  Value<T> value_{};
};

}  // namespace rouse
