#pragma once

#include <cstdint>
#include <functional>
#include <mutex>

#include <rouse/detail/core/list.hpp>
#include <rouse/detail/core/spin_lock.hpp>
#include <rouse/detail/task/task_header.hpp>

namespace rouse::detail {

/// The live tasks that first had to wait on one worker. A task that ends in its first poll never pays for this, unless
/// it has a name or a parent to show in reports. Until then it is in a queue or running.
class alignas(cache_line) Registry {
 public:
  /// Gives a task its id. Only one thread at a time may do that for a registry.
  void number(TaskHeader& task, std::size_t own_index) noexcept {
    task.registry = static_cast<std::uint16_t>(own_index);
    task.serial = serials_++;
  }

  void add(TaskHeader& task) noexcept {
    const std::lock_guard guard(lock_);
    task.is_registered = true;
    tasks_.push_front(task);
  }

  /// For a task that was removed while it still counted as listed.
  void put_back(TaskHeader& task) noexcept {
    const std::lock_guard guard(lock_);
    tasks_.push_front(task);
  }

  void remove(TaskHeader& task) noexcept {
    const std::lock_guard guard(lock_);
    tasks_.remove(task);
  }

  /// Visits each task that is here throughout, holding a reference to it and no lock.
  void for_each(const std::function<void(TaskHeader&)>& visit);

  /// While it is held, none of its tasks can complete.
  std::unique_lock<SpinLock> freeze() noexcept { return std::unique_lock(lock_); }

 private:
  SpinLock lock_;
  List<RegistryLink> tasks_;  ///< Also holds the cursors of `for_each`, whose registry is `nowhere`.
  alignas(cache_line) std::uint32_t serials_ = 0;  ///< Apart from what other workers write.
};

}  // namespace rouse::detail
