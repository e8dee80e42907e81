#include "observe/text.hpp"

#include <algorithm>
#include <cstdio>
#include <span>

#include <rouse/observe/formats.hpp>

#include "observe/short_names.hpp"

namespace rouse {
namespace detail {
namespace {

constexpr std::size_t most_tasks_shown = 4;
constexpr std::size_t most_cycles_shown = 4;
/// Without a limit on the indent, the text of very deep scopes would grow with the square of their depth.
constexpr std::size_t deepest_indent = 40;

std::string indent(std::size_t depth) { return std::string().append(2 * std::min(depth, deepest_indent), ' '); }

std::string id_and_name(std::uint64_t id, std::string_view name) {
  return '#' + std::to_string(id) + (name.empty() ? "" : ' ' + in_quotes(name));
}

std::string count_of_tasks(std::size_t count) { return std::to_string(count) + (count == 1 ? " task" : " tasks"); }

std::string label_of(const TaskInfo& task) { return id_and_name(task.id, task.name); }
std::string label_of(std::uint64_t id) { return id_and_name(id, {}); }

template <class Task>
std::string list_of_tasks(const std::vector<Task>& tasks) {
  std::string names;
  for (const Task& task : std::span(tasks).first(std::min(tasks.size(), most_tasks_shown))) {
    names += (names.empty() ? "" : ", ") + label_of(task);
  }
  if (tasks.size() > most_tasks_shown) names += ", ...";
  return tasks.size() == 1 ? "task " + names : count_of_tasks(tasks.size()) + " (" + names + ')';
}

std::string heading_of(const TaskGroup& group) {
  std::string text = list_of_tasks(group.tasks);
  if (!group.host.empty()) text += (group.is_host_paused ? " on paused host " : " on host ") + in_quotes(group.host);
  if (group.scheduling_group != 0)
    text += " in group " + id_and_name(group.scheduling_group, group.scheduling_group_name);
  text.append(group.cancelled ? ", cancelled and " : ", ").append(status_text(group.status));
  if (group.worker) text += " on worker " + std::to_string(*group.worker);
  return text + ", spawned at " + one_line(place_text(group.spawned_at));
}

/// Names the primitive, as in "a Mutex<int> made at bank.cpp:7" or "a message of a channel<Job> made at main.cpp:9".
std::string object_of(const StackEntry& wait) {
  const std::string_view kind = std::string_view(wait.type).substr(0, wait.type.find('<'));
  std::string text = wait.text + (wait.text.ends_with(kind) ? wait.type.substr(kind.size()) : " of a " + wait.type);
  if (wait.place.line() == 0) return text;
  // The place of a call from `make_shared` or `emplace` would say nothing.
  const bool is_standard = std::string_view(wait.place.file_name()).find("/include/c++/") != std::string_view::npos;
  return text + (is_standard ? " made inside the standard library" : " made at " + place_text(wait.place));
}

std::string text_of_wait(const StackEntry& wait) {
  std::string text = one_line(object_of(wait));
  if (!wait.awaited_tasks.empty()) text += ": " + list_of_tasks(wait.awaited_tasks);
  if (!wait.held_by.empty()) text += ", held by " + list_of_tasks(wait.held_by);
  if (wait.has_unknown_holder)
    text += wait.held_by.empty() ? ", held by an untracked guard" : " and by untracked guards";
  return text;
}

std::string text_of(const WaitCycle& cycle) {
  std::string text = cycle.is_deadlock ? "\na cycle of waits, which is a deadlock:\n"
                                       : "\na cycle of waits, which a timeout or another branch may still end:\n";
  for (const WaitCycle::Member& member : cycle.members) {
    text += "  task " + id_and_name(member.id, member.name) + " waits";
    if (member.waits_at.line() != 0) text += " at " + one_line(place_text(member.waits_at));
    text += " for " + text_of_wait(member.wait) + '\n';
  }
  return text;
}

std::string line_of(const StackEntry& entry) {
  const std::string count = std::to_string(entry.count);
  if (entry.kind == StackEntry::Kind::branch) return entry.count == 1 ? "a branch:" : count + " equal branches:";
  if (entry.kind == StackEntry::Kind::wait) return "waits for " + text_of_wait(entry);
  return one_line(short_function_name(entry.text) + " at " + place_text(entry.place)) +
         (entry.count == 1 ? "" : ", " + count + " deep");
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

std::string one_line(std::string_view text) {
  const std::string quoted = in_quotes(text);
  return quoted.substr(1, quoted.size() - 2);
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
  const std::size_t shown = std::min(dump.cycles.size(), detail::most_cycles_shown);
  for (const WaitCycle& cycle : std::span(dump.cycles).first(shown)) text += detail::text_of(cycle);
  if (shown < dump.cycles.size())
    text += "\nand " + std::to_string(dump.cycles.size() - shown) + " more of such cycles\n";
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
  std::string task = "task " + detail::id_and_name(stall.task_id, stall.task_name) + ", spawned at " +
                     detail::one_line(detail::place_text(stall.spawned_at));
  if (stall.resumed_at.line() != 0)
    task += " and last resumed at " + detail::one_line(detail::place_text(stall.resumed_at));
  if (stall.undrained.empty()) return task + ", has kept worker " + std::to_string(stall.worker) + " for " + time;
  return task + ", has waited " + time +
         " for the drain of a future that it destroyed: " + detail::one_line(stall.undrained);
}

void print_stall(const Stall& stall) { std::fprintf(stderr, "rouse: %s\n", to_string(stall).c_str()); }

}  // namespace rouse
