// How reports get at the tasks of a runtime whose cores go on running. Any thread may call these functions.
#pragma once

#include <cstdint>
#include <optional>
#include <source_location>
#include <string>

#include "scheduler/shared.hpp"

namespace rouse::detail {

/// Registers every queued task, and leaves it in a state in which it can be inspected. One thread at a time may call
/// this.
void register_queued_tasks(Shared& shared);

struct TaskLabel {
  std::uint64_t id;
  std::string name;
  std::source_location spawned_at;
};

/// Names the task of a poll that was read from `remote`. Returns nothing if that poll has ended.
std::optional<TaskLabel> label_of_poll(Shared& shared, const Remote& remote, const CurrentPoll::Snapshot& poll);

}  // namespace rouse::detail
