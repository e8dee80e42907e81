// Any thread may add, remove and visit tasks, under the registry's lock. Only its core numbers them.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>

#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/core/list.hpp>
#include <rouse/detail/core/spin_lock.hpp>
#include <rouse/detail/task/task_header.hpp>

namespace rouse::detail {

/// The live tasks that had their first poll on one core, so that a shutdown or a dump can find those that wait.
///
/// A task is registered when it is first pending, so one that ends in its first poll never takes the lock. Until then
/// the task is queued or running. A task with a name or a parent is registered before its first poll, for reports.
class alignas(cache_line) Registry {
 public:
  /// Gives a task its id. Only one thread at a time may call this.
  void number(TaskHeader& task, std::size_t own_index) noexcept {
    task.registry = static_cast<std::uint16_t>(own_index);
    task.serial = serials_++;
  }

  void add(TaskHeader& task) noexcept {
    const std::lock_guard guard(lock_);
    ROUSE_ASSERT(!task.is_registered && task.registry != RegistryLink::nowhere, "a numbered task is registered once");
    task.is_registered = true;
    tasks_.push_front(task);
  }

  /// Undoes `remove`, for a task whose links were needed elsewhere for a while.
  void put_back(TaskHeader& task) noexcept {
    const std::lock_guard guard(lock_);
    tasks_.push_front(task);
  }

  void remove(TaskHeader& task) noexcept {
    const std::lock_guard guard(lock_);
    ROUSE_ASSERT(task.is_registered && task.is_linked(), "only a registered task is removed");
    tasks_.remove(task);
  }

  /// Visits each task that stays registered during the call. `visit` runs with a reference to the task, and no lock.
  void for_each(const std::function<void(TaskHeader&)>& visit);

  /// No task of this registry can complete while the returned lock is held.
  std::unique_lock<SpinLock> freeze() noexcept { return std::unique_lock(lock_); }

 private:
  SpinLock lock_;
  List<RegistryLink> tasks_;  ///< Also holds the cursors of `for_each`, whose registry is `nowhere`.
  alignas(cache_line) std::uint32_t serials_ = 0;  ///< On its own cache line, since other cores write the lock.
};

}  // namespace rouse::detail
