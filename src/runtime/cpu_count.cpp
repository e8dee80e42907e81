// The file formats are those of cgroups(7) and proc_pid_mountinfo(5).
#include "runtime/cpu_count.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <thread>

#include <rouse/runtime/runtime.hpp>

namespace rouse {
namespace detail {
namespace {

using std::filesystem::path;

enum class Version { one, two };

bool lists_cpu(const std::string& names) { return ("," + names + ",").find(",cpu,") != std::string::npos; }

/// A line of /proc/self/cgroup is `id:controllers:path`, with no controllers for version 2.
std::optional<path> own_cgroup(const path& root, Version version) {
  std::ifstream lines(root / "proc/self/cgroup");
  for (std::string id, controllers, group;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, group);) {
    if (version == Version::two ? controllers.empty() : lists_cpu(controllers)) return group;
  }
  return std::nullopt;
}

/// No quota is written as -1 in version 1, and as "max" in version 2.
std::size_t apply_quota(std::size_t cpus, const path& folder, Version version) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (version == Version::two) {
    std::ifstream(folder / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return cpus;
  return std::min(cpus, static_cast<std::size_t>((quota - 1) / period + 1));
}

std::size_t cpus_in_affinity_mask() {
  std::array<cpu_set_t, 8> mask{};  // 8,192 CPUs, the most that a kernel can be built for
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) return std::max(std::thread::hardware_concurrency(), 1U);
  return static_cast<std::size_t>(CPU_COUNT_S(sizeof mask, mask.data()));
}

}  // namespace

std::size_t limit_to_cgroup_quota(std::size_t cpus, const path& root) {
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    std::istringstream fields(line);
    std::string skipped;
    std::string mounted_group;
    std::string mount_point;
    std::string type;
    std::string options;
    fields >> skipped >> skipped >> skipped >> mounted_group >> mount_point;
    while (fields >> skipped && skipped != "-") {
    }
    fields >> type >> skipped >> options;
    if (type != "cgroup2" && (type != "cgroup" || !lists_cpu(options))) continue;

    const Version version = type == "cgroup2" ? Version::two : Version::one;
    const std::optional<path> group = own_cgroup(root, version);
    if (!group) continue;
    // A container mounts only its own part of the tree, and a mount of some other part says nothing about us.
    const path below_mount = group->lexically_relative(mounted_group);
    if (below_mount.empty() || *below_mount.begin() == "..") continue;

    path folder = root / path(mount_point).relative_path();
    cpus = apply_quota(cpus, folder, version);
    for (const path& step : below_mount) cpus = apply_quota(cpus, folder /= step, version);
  }
  return cpus;
}

}  // namespace detail

std::size_t available_cpus() {
  return std::min(detail::limit_to_cgroup_quota(detail::cpus_in_affinity_mask(), "/"), RuntimeOptions::most_workers);
}

}  // namespace rouse
