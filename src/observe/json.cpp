// The only file that includes nlohmann::json, which is slow to compile.
#include <nlohmann/json.hpp>

#include <rouse/observe/formats.hpp>

#include "observe/text.hpp"

namespace rouse {
namespace {

using nlohmann::json;

std::string serialise(const json& value) { return value.dump(-1, ' ', false, json::error_handler_t::replace); }

json json_of(const StackEntry& entry) {
  json object{{"depth", entry.depth}, {"count", entry.count}};
  if (entry.kind == StackEntry::Kind::branch) object["kind"] = "branch";
  if (entry.kind == StackEntry::Kind::wait) object.update({{"kind", "wait"}, {"for", entry.text}});
  if (entry.kind == StackEntry::Kind::frame) {
    object.update({{"kind", "frame"}, {"function", entry.text}, {"at", detail::place_text(entry.place)}});
  }
  return object;
}

json json_of(const TaskGroup& group) {
  json object{{"depth", group.depth},
              {"spawned_at", detail::place_text(group.spawned_at)},
              {"state", detail::status_text(group.status)},
              {"cancelled", group.cancelled},
              {"stack", json::array()}};
  if (group.worker) object["worker"] = *group.worker;
  for (const StackEntry& entry : group.stack) object["stack"].push_back(json_of(entry));
  json& tasks = object["tasks"];
  for (const TaskInfo& task : group.tasks) {
    json& added = tasks.emplace_back();
    added["id"] = task.id;
    if (task.parent != 0) added["parent"] = task.parent;
    if (!task.name.empty()) added["name"] = task.name;
  }
  return object;
}

/// Events are written one by one, since a tree of them all would take twenty times the memory of the text.
class TraceWriter {
 public:
  void add(const char* phase, std::string_view name, std::size_t track, Trace::Time at, json event) {
    event["ph"] = phase;
    event["name"] = name;
    event["cat"] = "rouse";
    event["pid"] = 1;
    event["tid"] = track + 1;
    event["ts"] = microseconds(at);
    events_.append(events_.empty() ? "" : ",\n").append(serialise(event));
  }

  void add_slice(std::string_view name, std::size_t track, Trace::Time begin, Trace::Time end,
                 json arguments = json::object()) {
    add("X", name, track, begin, {{"dur", microseconds(end - begin)}, {"args", std::move(arguments)}});
  }

  std::string finish(const json& about) const {
    return R"({"displayTimeUnit":"ns","otherData":)" + serialise(about) + ",\"traceEvents\":[\n" + events_ + "\n]}\n";
  }

 private:
  static double microseconds(Trace::Time time) { return std::chrono::duration<double, std::micro>(time).count(); }

  std::string events_;
};

}  // namespace

std::string detail::in_quotes(std::string_view text) { return serialise(text); }

std::string to_json(const Dump& dump) {
  json whole{{"tasks", dump.tasks}, {"groups", json::array()}};
  for (const TaskGroup& group : dump.groups) whole["groups"].push_back(json_of(group));
  return serialise(whole);
}

std::string to_json(const Trace& trace) {
  TraceWriter writer;
  for (std::size_t track = 0; track <= trace.workers; ++track) {
    const std::string name = track < trace.workers ? "worker " + std::to_string(track) : "other threads";
    writer.add("M", "thread_name", track, {}, {{"args", {{"name", name}}}});
  }

  std::uint64_t arrows = 0;
  for (const Trace::Poll& poll : trace.polls) {
    // An arrow needs a slice at each end, and a wake may come from outside any poll.
    if (poll.wake) {
      const std::size_t track = poll.wake->worker.value_or(trace.workers);
      writer.add_slice("wake", track, poll.wake->at, poll.wake->at, {{"task", poll.task_id}});
      writer.add("s", "wake", track, poll.wake->at, {{"id", ++arrows}});
    }
    const std::string place = detail::place_text(poll.spawned_at);
    writer.add_slice(poll.task_name.empty() ? place : poll.task_name, poll.worker, poll.begin, poll.end,
                     {{"task", poll.task_id}, {"spawned_at", place}});
    if (poll.wake) writer.add("f", "wake", poll.worker, poll.begin, {{"id", arrows}, {"bp", "e"}});
  }
  for (const Trace::Steal& steal : trace.steals) {
    writer.add("i", "steal", steal.worker, steal.at,
               {{"s", "t"}, {"args", {{"from_worker", steal.victim}, {"tasks", steal.tasks}}}});
  }
  for (const Trace::Park& park : trace.parks) writer.add_slice("parked", park.worker, park.begin, park.end);
  return writer.finish({{"overwritten", trace.overwritten}});
}

}  // namespace rouse
