#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <string>

namespace rouse {

/// A poll that has kept its worker for too long.
struct Stall {
  std::uint64_t task_id = 0;  ///< As in dumps and traces.
  std::string task_name;      ///< Empty if it has none.
  std::source_location spawned_at;
  std::size_t worker = 0;
  /// So far. The poll may have begun up to a quarter of the threshold earlier.
  std::chrono::nanoseconds stuck_for = {};
};

}  // namespace rouse
