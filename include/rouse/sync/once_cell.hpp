#pragma once

#include <atomic>
#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <system_error>
#include <utility>

#include <rouse/core/result.hpp>
#include <rouse/core/work.hpp>
#include <rouse/detail/sync/get_or_init.hpp>
#include <rouse/sync/semaphore.hpp>

namespace rouse {

/// A value that is made once, by whichever task needs it first. The cell must outlive its waiters.
template <class T>
class OnceCell {
 public:
  /// The value, or null until the cell is initialised.
  T* get() noexcept { return published_; }
  const T* get() const noexcept { return published_; }

  /// Gives a `std::reference_wrapper` to the value. If there is no value yet, one caller at a time runs its `work` to
  /// make one. The work must not use this cell.
  ///
  /// Errors: if the work throws, its caller gets the exception, and the next caller takes over.
  ///
  /// Cancel safety: the work of a cancelled call is drained, and the next caller takes over. If the work finishes
  /// during the drain, its value is stored.
  ///
  /// Needs draining: only if a future that it holds does.
  template <Work W>
    requires std::constructible_from<T, WorkOutput<W>>
  auto get_or_init(W&& work) ROUSE_LIFETIMEBOUND {
    return detail::GetOrInit<T, detail::OwnedFutureOf<W>, detail::is_miscompiled_work<W>>(*this, std::forward<W>(work));
  }

  /// Initialises the cell without waiting. A refused value stays with the caller.
  ///
  /// Errors: `Errc::full` if the cell has a value, and `std::errc::operation_in_progress` if another caller is making
  /// one, which may yet fail.
  template <class U = T>
    requires std::convertible_to<U, T>
  Result<void> set(U&& value) {
    const std::optional<Semaphore::Permit> turn = turn_.try_acquire();
    if (get()) return Errc::full;
    if (!turn) return std::errc::operation_in_progress;
    store(std::forward<U>(value));
    return {};
  }

 private:
  template <class, class, bool>
  friend class detail::GetOrInit;

  /// The caller has the turn.
  template <class U>
  T& store(U&& made) {
    T& value = value_.emplace(std::forward<U>(made));
    published_ = std::addressof(value);
    turn_.add_permits(Semaphore::most_permits - 1);  // releases all the waiters at once
    return value;
  }

  std::atomic<T*> published_ = nullptr;
  Semaphore turn_{1, Semaphore::most_permits};
  std::optional<T> value_;
};

}  // namespace rouse
