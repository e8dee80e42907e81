#pragma once

#include <string_view>

#include <rouse/runtime/group.hpp>

namespace rouse {

/// What a task is spawned with.
struct SpawnOptions {
  std::string_view name = {};  ///< Dumps, traces and reports show this name. The task keeps a copy.
  /// By default a task is in the group of the task that spawns it, or else in the default group. A group of another
  /// runtime is a `UsageError`.
  GroupView group = {};
};

}  // namespace rouse
