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

/// Takes the tasks that come from outside the workers, and those that overflow their deques. It is first in, first out
/// for each producer, and takes turns between producers.
class InjectionQueue {
 public:
  /// Producers and consumers are numbered. One thread at a time may use each number.
  InjectionQueue(std::size_t producers, std::size_t consumers, std::function<Registry&(std::size_t)> registry);
  ~InjectionQueue();

  /// It cannot fail. It ends with a sequentially consistent write, which `size` reads.
  void push(std::size_t producer, std::span<TaskHeader* const> tasks) noexcept;
  /// May find nothing although tasks are there: never sleep on this answer.
  std::size_t pop(std::size_t consumer, std::span<TaskHeader*> out) noexcept;

  /// Not zero if a finished `push` left a task that nobody has taken, unless another `push` is yet to finish.
  std::size_t size() const noexcept {
    const std::int64_t count = count_.load();
    return count > 0 ? static_cast<std::size_t>(count) : 0;
  }

 private:
  struct Queue;

  std::unique_ptr<Queue> queue_;
  /// Negative for a moment if a task is taken before its `push` has counted it.
  alignas(cache_line) Atomic<std::int64_t> count_{0};
};

}  // namespace rouse::detail
