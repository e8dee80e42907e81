#pragma once

#include <cstddef>
#include <string>

namespace rouse::detail {

/// Returns `cpus`, or the tightest CPU quota of the process's cgroup and its ancestors if that quota is less. A quota
/// is rounded up to whole CPUs. `root` is the folder in which `proc/` and the cgroup mounts are found.
std::size_t limit_to_cgroup_quota(std::size_t cpus, const std::string& root);

}  // namespace rouse::detail
