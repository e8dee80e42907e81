// Any thread may push and pop, with a number of a producer or a consumer that no other thread is using at the time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include <rouse/detail/core/atomics.hpp>

namespace rouse::detail {

class Registry;
class TaskHeader;

/// A group's queue that all cores share. It takes the tasks that outside threads spawn or wake, and those for which a
/// local queue could not grow. It is first in, first out for each producer, and takes turns between producers.
class InjectionQueue {
 public:
  /// `registry` finds a registry by its index, which the queue needs when it is out of memory.
  InjectionQueue(std::size_t producers, std::size_t consumers, std::function<Registry&(std::size_t)> registry);
  ~InjectionQueue();

  /// Cannot fail, even without memory. A push ends with a sequentially consistent write, which `size` reads.
  void push(std::size_t producer, std::span<TaskHeader* const> tasks) noexcept;
  /// Returns how many tasks it took. That may be none although tasks are queued, so a core asks `size` before it parks.
  std::size_t pop(std::size_t consumer, std::span<TaskHeader*> out) noexcept;

  /// The number of queued tasks. It may be too low while a `push` is under way, but that push notifies a core
  /// afterwards.
  std::size_t size() const noexcept {
    const std::int64_t count = count_.load();
    return count > 0 ? static_cast<std::size_t>(count) : 0;
  }

 private:
  struct Queue;

  std::unique_ptr<Queue> queue_;
  /// The count is negative for a moment if a task is taken before its `push` has counted it.
  alignas(cache_line) Atomic<std::int64_t> count_{0};
};

}  // namespace rouse::detail
