#pragma once

#include <cstddef>
#include <string>

namespace rouse::detail {

/// `cpus`, or the tightest CPU quota of the process's cgroup and its ancestors if that is less, rounded up. `root` is
/// where `proc/` and the cgroup mounts are found.
std::size_t limit_to_cgroup_quota(std::size_t cpus, const std::string& root);

}  // namespace rouse::detail
