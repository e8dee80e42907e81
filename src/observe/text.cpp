#include "observe/text.hpp"

#include <algorithm>
#include <cstdio>
#include <span>

#include <rouse/observe/formats.hpp>

namespace rouse {
namespace detail {
namespace {

constexpr std::size_t most_tasks_shown = 4;
/// Without a limit on the indent, the text of very deep scopes would grow with the square of their depth.
constexpr std::size_t deepest_indent = 40;

std::string indent(std::size_t depth) { return std::string().append(2 * std::min(depth, deepest_indent), ' '); }

std::string one_line(std::string_view text) {
  const std::string quoted = in_quotes(text);
  return quoted.substr(1, quoted.size() - 2);
}

std::string id_and_name(std::uint64_t id, std::string_view name) {
  return '#' + std::to_string(id) + (name.empty() ? "" : ' ' + in_quotes(name));
}

std::string count_of_tasks(std::size_t count) { return std::to_string(count) + (count == 1 ? " task" : " tasks"); }

std::string heading_of(const TaskGroup& group) {
  std::string names;
  for (const TaskInfo& task : std::span(group.tasks).first(std::min(group.tasks.size(), most_tasks_shown))) {
    names += (names.empty() ? "" : ", ") + id_and_name(task.id, task.name);
  }
  if (group.tasks.size() > most_tasks_shown) names += ", ...";
  std::string text =
      group.tasks.size() == 1 ? "task " + names : count_of_tasks(group.tasks.size()) + " (" + names + ')';
  if (group.scheduling_group != 0)
    text += " in group " + id_and_name(group.scheduling_group, group.scheduling_group_name);
  text.append(group.cancelled ? ", cancelled and " : ", ").append(status_text(group.status));
  if (group.worker) text += " on worker " + std::to_string(*group.worker);
  return text + ", spawned at " + one_line(place_text(group.spawned_at));
}

std::string line_of(const StackEntry& entry) {
  const std::string count = std::to_string(entry.count);
  if (entry.kind == StackEntry::Kind::branch) return entry.count == 1 ? "a branch:" : count + " equal branches:";
  if (entry.kind == StackEntry::Kind::wait) return "waits for " + one_line(entry.text);
  return one_line(entry.text + " at " + place_text(entry.place)) + (entry.count == 1 ? "" : ", " + count + " deep");
}

}  // namespace

// Prometheus escapes quotes, backslashes and line feeds as JSON does, but refuses JSON's other escapes. So the other
// control characters are copied as they are.
std::string label_value(std::string_view text) {
  const auto is_copied = [](unsigned char byte) { return byte < ' ' && byte != '\n'; };
  std::string value = "\"";
  for (;;) {
    const auto length = static_cast<std::size_t>(std::ranges::find_if(text, is_copied) - text.begin());
    value += one_line(text.substr(0, length));
    if (length == text.size()) return value + '"';
    value += text[length];
    text.remove_prefix(length + 1);
  }
}

std::string place_text(std::source_location place) {
  return std::string(place.file_name()) + ':' + std::to_string(place.line());
}

const char* status_text(TaskStatus status) noexcept {
  if (status == TaskStatus::waiting) return "waiting";
  return status == TaskStatus::queued ? "queued" : "running";
}

}  // namespace detail

std::string to_string(const Dump& dump) {
  std::string text = detail::count_of_tasks(dump.tasks) + '\n';
  for (const TaskGroup& group : dump.groups) {
    text += (group.depth == 0 ? "\n" : detail::indent(2 * group.depth - 1) + "+ ") + detail::heading_of(group) + '\n';
    for (const StackEntry& entry : group.stack) {
      text += detail::indent(2 * group.depth + entry.depth + 1) + detail::line_of(entry) + '\n';
    }
  }
  return text;
}

std::string to_string(const Stall& stall) {
  const auto length = std::chrono::duration_cast<std::chrono::milliseconds>(stall.stuck_for);
  const std::string time = std::to_string(length.count()) + " ms";
  const std::string task = "task " + detail::id_and_name(stall.task_id, stall.task_name) + ", spawned at " +
                           detail::one_line(detail::place_text(stall.spawned_at));
  if (stall.undrained.empty()) return task + ", has kept worker " + std::to_string(stall.worker) + " for " + time;
  return task + ", has waited " + time +
         " for the drain of a future that it destroyed: " + detail::one_line(stall.undrained);
}

void print_stall(const Stall& stall) { std::fprintf(stderr, "rouse: %s\n", to_string(stall).c_str()); }

}  // namespace rouse
