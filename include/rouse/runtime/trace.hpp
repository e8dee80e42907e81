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
    std::optional<std::size_t> worker;  ///< Empty for any other thread.
  };

  /// One poll of one task. One that is still running ends with the trace, and begins where its worker's last ended.
  struct Poll {
    std::size_t worker = 0;
    Time begin = {};
    Time end = {};
    std::uint64_t task_id = 0;
    std::string task_name;  ///< It may be cut to 64 bytes.
    std::source_location spawned_at;
    std::optional<Wake> wake;  ///< Empty if it is not in the trace.
  };

  /// A worker took tasks from another.
  struct Steal {
    std::size_t worker = 0;
    Time at = {};
    std::size_t victim = 0;
    std::size_t tasks = 0;
  };

  /// A worker slept.
  struct Park {
    std::size_t worker = 0;
    Time begin = {};
    Time end = {};
  };

  std::size_t workers = 0;
  std::vector<Poll> polls;  ///< In the order of their beginnings.
  std::vector<Steal> steals;
  std::vector<Park> parks;
  std::uint64_t overwritten = 0;  ///< The records that newer ones have replaced.
};

}  // namespace rouse
