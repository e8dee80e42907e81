#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <string>

namespace rouse {

/// A poll that has kept its worker for too long.
struct Stall {
  std::uint64_t task_id = 0;  ///< The same id as in dumps and traces.
  std::string task_name;      ///< Empty if the task has no name.
  std::source_location spawned_at;
  std::size_t worker = 0;
  /// How long the poll has run so far. The poll may have begun up to a quarter of the threshold earlier.
  std::chrono::nanoseconds stuck_for = {};
  /// If the poll has destroyed a future that needed draining, and waits for that drain, this names the future, as in
  /// "scope". The worker is then free, but the task's other futures wait. Otherwise this is empty.
  std::string undrained = {};
  /// The `co_await` or `wait` at which the poll resumed the task. The slow code comes after it. In a `join` or a
  /// `select` it is the await of the whole combinator. Its line is 0 if it is not known, as in a task's first poll.
  std::source_location resumed_at = {};
};

}  // namespace rouse
