#pragma once

#include <atomic>
#include <concepts>
#include <functional>
#include <optional>
#include <utility>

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

  /// Gives a reference to the value. If there is no value yet, one caller at a time runs its `work` to make one. If the
  /// work throws, its caller gets the exception, and the next caller takes over. The work must not use this cell.
  ///
  /// Cancel safety: a cancelled call had no effect on the cell: its work is drained, and the next caller takes over.
  template <Work W>
    requires std::constructible_from<T, WorkOutput<W>>
  auto get_or_init(W&& work) {
    return detail::GetOrInit<T, detail::OwnedFutureOf<W>, detail::is_miscompiled_work<W>>(*this, std::forward<W>(work));
  }

 private:
  template <class, class, bool>
  friend class detail::GetOrInit;

  std::atomic<T*> published_ = nullptr;
  Semaphore turn_{1, Semaphore::most_permits};
  std::optional<T> value_;
};

}  // namespace rouse
