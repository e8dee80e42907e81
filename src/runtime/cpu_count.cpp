// The file formats are those of cgroups(7) and proc_pid_mountinfo(5).
#include "runtime/cpu_count.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <rouse/runtime/runtime.hpp>

#include "core/parse_number.hpp"
#include "thread/kernel_files.hpp"
#include "thread/thread_settings.hpp"

namespace rouse {
namespace detail {
namespace {

enum class Version { one, two };

bool lists_cpu(std::string_view names) noexcept {
  while (!names.empty()) {
    if (take_field(names, ',') == "cpu") return true;
  }
  return false;
}

/// mountinfo writes a space, a tab, a newline or a backslash in a path as a backslash and three octal digits.
std::string unescape(std::string_view field) {
  constexpr std::size_t digits = 3;
  std::string text(take_field(field, '\\'));
  while (field.size() >= digits) {
    text += static_cast<char>(parse_number<int>(field.substr(0, digits), 8).value_or('?'));
    field.remove_prefix(digits);
    text += take_field(field, '\\');
  }
  return text;
}

/// A line of /proc/self/cgroup is `id:controllers:path`, with no controllers for version 2.
std::optional<std::string_view> own_cgroup(std::string_view lines, Version version) noexcept {
  while (!lines.empty()) {
    std::string_view line = take_field(lines, '\n');
    take_field(line, ':');
    const std::string_view controllers = take_field(line, ':');
    if (version == Version::two ? controllers.empty() : lists_cpu(controllers)) return line;
  }
  return std::nullopt;
}

/// The path from a mounted group down to `group`, or nothing if `group` is not below the mounted group. A container
/// mounts only its own part of the tree, and a mount of some other part says nothing about this process.
std::optional<std::string_view> path_below(std::string_view mounted, std::string_view group) noexcept {
  while (!mounted.empty()) {
    if (take_field(mounted, '/') != take_field(group, '/')) return std::nullopt;
  }
  if (group == ".." || group.starts_with("../")) return std::nullopt;
  return group;
}

/// Limits `cpus` to the quota of the group in `folder`. A group without a quota has -1 in version 1, and "max" in
/// version 2.
std::size_t apply_quota(std::size_t cpus, const std::string& folder, Version version) {
  const std::string text = version == Version::two ? read_kernel_file(folder + "/cpu.max")
                                                   : read_kernel_file(folder + "/cpu.cfs_quota_us") + ' ' +
                                                         read_kernel_file(folder + "/cpu.cfs_period_us");
  std::string_view fields = text;
  const auto number_in = [](std::string_view field) { return parse_number<std::int64_t>(take_field(field, '\n')); };
  const std::int64_t quota = number_in(take_field(fields, ' ')).value_or(0);
  const std::int64_t period = number_in(fields).value_or(0);
  if (quota <= 0 || period <= 0) return cpus;
  return std::min(cpus, static_cast<std::size_t>((quota - 1) / period + 1));
}

std::size_t usable_cpus(const CpuSet& cpus) {
  return std::min(limit_to_cgroup_quota(cpus.size(), ""), RuntimeOptions::most_workers);
}

}  // namespace

std::size_t limit_to_cgroup_quota(std::size_t cpus, const std::string& root) {
  const std::string groups = read_kernel_file(root + "/proc/self/cgroup");
  const std::string mounts = read_kernel_file(root + "/proc/self/mountinfo");
  for (std::string_view lines = mounts; !lines.empty();) {
    std::string_view line = take_field(lines, '\n');
    const auto field_after = [&](int skipped) {
      for (; skipped > 0; --skipped) take_field(line, ' ');
      return take_field(line, ' ');
    };
    const std::string_view mounted_group = field_after(3);
    const std::string_view mount_point = field_after(0);
    while (!line.empty() && field_after(0) != "-") {
    }
    const std::string_view type = field_after(0);
    if (type != "cgroup2" && (type != "cgroup" || !lists_cpu(field_after(1)))) continue;

    const Version version = type == "cgroup2" ? Version::two : Version::one;
    const std::optional<std::string_view> group = own_cgroup(groups, version);
    std::optional<std::string_view> steps = group ? path_below(unescape(mounted_group), *group) : std::nullopt;
    if (!steps) continue;

    std::string folder = root + unescape(mount_point);
    cpus = apply_quota(cpus, folder, version);
    while (!steps->empty()) cpus = apply_quota(cpus, folder.append("/").append(take_field(*steps, '/')), version);
  }
  return cpus;
}

std::size_t default_workers() { return usable_cpus(CpuSet::of_caller()); }

}  // namespace detail

std::size_t available_cpus() { return detail::usable_cpus(detail::CpuSet::of_process()); }

}  // namespace rouse
