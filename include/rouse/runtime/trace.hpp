#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <source_location>
#include <string>
#include <vector>

namespace rouse {

/// What `Runtime::stop_tracing` gives. Times count from `start_tracing`.
struct Trace {
  using Time = std::chrono::nanoseconds;

  /// What made a task runnable: a spawn, a wake or its own yield.
  struct Wake {
    Time at = {};
    std::optional<std::size_t> worker;  ///< The worker that caused the wake. Empty for an outside thread.
  };

  /// One poll of one task. A poll that is still running when tracing stops ends with the trace, and begins where the
  /// previous poll of its worker ended.
  struct Poll {
    std::size_t worker = 0;
    Time begin = {};
    Time end = {};
    std::uint64_t task_id = 0;
    std::string task_name;  ///< The name may be cut to 64 bytes.
    std::source_location spawned_at;
    std::optional<Wake> wake;          ///< Empty if the wake is not in the trace.
    std::size_t scheduling_group = 0;  ///< An index into `Metrics::groups`. The default group has 0.
    std::string scheduling_group_name = {};
  };

  /// A worker took tasks from another worker, the victim.
  struct Steal {
    std::size_t worker = 0;
    Time at = {};
    std::size_t victim = 0;
    std::size_t tasks = 0;
  };

  /// A worker was parked.
  struct Park {
    std::size_t worker = 0;
    Time begin = {};
    Time end = {};
  };

  std::size_t workers = 0;
  std::vector<Poll> polls;  ///< Sorted by `begin`.
  std::vector<Steal> steals;
  std::vector<Park> parks;
  std::uint64_t overwritten = 0;  ///< How many records were lost because newer records replaced them.
};

}  // namespace rouse
