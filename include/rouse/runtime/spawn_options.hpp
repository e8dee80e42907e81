#pragma once

#include <string_view>

namespace rouse {

/// What a task is spawned with.
struct SpawnOptions {
  std::string_view name = {};  ///< Dumps, traces and reports show this name. The task keeps a copy.
};

}  // namespace rouse
