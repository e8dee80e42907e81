#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include <rouse/runtime/unhandled.hpp>

namespace rouse::detail {

struct TaskExtras {
  std::string name = {};
  std::shared_ptr<const ExceptionHandler> handler = {};  ///< Set if the task has an exception to report.
  std::atomic<std::int64_t> woken_at = 0;                ///< Its accesses are relaxed, since it is only a measurement.
};

}  // namespace rouse::detail
