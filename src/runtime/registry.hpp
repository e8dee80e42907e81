#pragma once

#include <cstdint>
#include <functional>
#include <mutex>

#include <rouse/core/list.hpp>
#include <rouse/core/spin_lock.hpp>
#include <rouse/runtime/task_header.hpp>

namespace rouse::detail {

/// The live tasks that first had to wait on one worker. A task that ends in its first poll never pays for this; until
/// then it is in a queue or running.
class alignas(cache_line) Registry {
 public:
  void add(TaskHeader& task, std::uint16_t own_index) noexcept {
    const std::lock_guard guard(lock_);
    task.registry = own_index;
    tasks_.push_front(task);
  }

  void remove(TaskHeader& task) noexcept {
    const std::lock_guard guard(lock_);
    tasks_.remove(task);
  }

  /// Visits each task that is here throughout, holding a reference to it and no lock.
  void for_each(const std::function<void(TaskHeader&)>& visit);

 private:
  SpinLock lock_;
  List<RegistryLink> tasks_;  ///< Also holds the cursors of `for_each`, whose registry is `nowhere`.
};

}  // namespace rouse::detail
