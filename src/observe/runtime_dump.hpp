#pragma once

#include <mutex>

#include <rouse/observe/dump.hpp>

namespace rouse::detail {

class Shared;

/// Describes every live task while the cores go on running. `one_at_a_time` is held meanwhile.
Dump dump_tasks(Shared& shared, std::mutex& one_at_a_time);

}  // namespace rouse::detail
