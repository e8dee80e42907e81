// This is the only file that includes nlohmann::json, which is slow to compile. That library formats the strings and
// the fractions. Its objects and arrays are not used, because their destructor allocates, and ends the program if the
// allocation fails.
#include <nlohmann/json.hpp>

#include <rouse/observe/formats.hpp>

#include "observe/short_names.hpp"
#include "observe/text.hpp"

namespace rouse {
namespace {

using nlohmann::json;

std::string serialise(const json& value) { return value.dump(-1, ' ', false, json::error_handler_t::replace); }

/// Builds the text of a JSON object or array, one member at a time.
template <char open, char close>
class JsonText {
 public:
  std::string text() const { return open + members_ + close; }

 protected:
  std::string& next_member() { return members_.append(members_.empty() ? "" : ","); }

 private:
  std::string members_;
};

class JsonObject : public JsonText<'{', '}'> {
 public:
  JsonObject& add(const char* key, const json& scalar) { return add_text(key, serialise(scalar)); }
  JsonObject& add(const char* key, std::uint64_t number) { return add_text(key, std::to_string(number)); }
  template <char open, char close>
  JsonObject& add(const char* key, const JsonText<open, close>& nested) {
    return add_text(key, nested.text());
  }

 private:
  JsonObject& add_text(const char* key, std::string_view value) {
    next_member().append("\"").append(key).append("\":").append(value);
    return *this;
  }
};

class JsonArray : public JsonText<'[', ']'> {
 public:
  void add(const JsonObject& element) { next_member().append(element.text()); }
  void add(std::uint64_t number) { next_member().append(std::to_string(number)); }
};

/// An empty list is left out.
void add_ids(JsonObject& object, const char* key, const std::vector<std::uint64_t>& ids) {
  JsonArray array;
  for (const std::uint64_t id : ids) array.add(id);
  if (!ids.empty()) object.add(key, array);
}

JsonObject json_of(const StackEntry& entry) {
  JsonObject object;
  object.add("depth", entry.depth).add("count", entry.count);
  if (entry.kind == StackEntry::Kind::branch) object.add("kind", "branch");
  if (entry.kind == StackEntry::Kind::wait) {
    object.add("kind", "wait").add("for", entry.text);
    if (!entry.type.empty()) object.add("type", entry.type);
    if (entry.place.line() != 0) object.add("made_at", detail::place_text(entry.place));
    add_ids(object, "held_by", entry.held_by);
    if (entry.has_unknown_holder) object.add("has_unknown_holder", json(true));
    add_ids(object, "awaited_tasks", entry.awaited_tasks);
  }
  if (entry.kind == StackEntry::Kind::frame) {
    object.add("kind", "frame").add("function", entry.text).add("at", detail::place_text(entry.place));
    object.add("name", detail::short_function_name(entry.text));
  }
  return object;
}

JsonObject json_of(const TaskInfo& task) {
  JsonObject object;
  object.add("id", task.id);
  if (task.parent != 0) object.add("parent", task.parent);
  if (!task.name.empty()) object.add("name", task.name);
  add_ids(object, "blocked_by", task.blocked_by);
  return object;
}

JsonObject json_of(const WaitCycle::Member& member) {
  JsonObject object = json_of(TaskInfo{.id = member.id, .name = member.name});
  if (member.waits_at.line() != 0) object.add("at", detail::place_text(member.waits_at));
  return std::move(object.add("wait", json_of(member.wait)));
}

/// The default group is left out, as it is from the text of a dump.
void add_scheduling_group(JsonObject& object, std::size_t index, const std::string& name) {
  if (index != 0) object.add("scheduling_group", index).add("scheduling_group_name", name);
}

JsonObject json_of(const TaskGroup& group);
JsonObject json_of(const WaitCycle& cycle);

template <class Element>
JsonArray json_of(const std::vector<Element>& elements) {
  JsonArray array;
  for (const Element& element : elements) array.add(json_of(element));
  return array;
}

JsonObject json_of(const TaskGroup& group) {
  JsonObject object;
  object.add("depth", group.depth).add("spawned_at", detail::place_text(group.spawned_at));
  object.add("state", detail::status_text(group.status)).add("cancelled", json(group.cancelled));
  if (group.worker) object.add("worker", *group.worker);
  add_scheduling_group(object, group.scheduling_group, group.scheduling_group_name);
  if (!group.host.empty()) object.add("host", group.host).add("is_host_paused", json(group.is_host_paused));
  return std::move(object.add("stack", json_of(group.stack)).add("tasks", json_of(group.tasks)));
}

JsonObject json_of(const WaitCycle& cycle) {
  return std::move(JsonObject().add("is_deadlock", json(cycle.is_deadlock)).add("members", json_of(cycle.members)));
}

json microseconds(Trace::Time time) { return std::chrono::duration<double, std::micro>(time).count(); }

JsonObject trace_event(const char* phase, std::string_view name, std::size_t track, Trace::Time at) {
  JsonObject event;
  event.add("ph", phase).add("name", name).add("cat", "rouse").add("pid", 1).add("tid", track + 1);
  return std::move(event.add("ts", microseconds(at)));
}

JsonObject trace_slice(std::string_view name, std::size_t track, Trace::Time begin, Trace::Time end,
                       const JsonObject& arguments = {}) {
  return std::move(trace_event("X", name, track, begin).add("dur", microseconds(end - begin)).add("args", arguments));
}

}  // namespace

std::string detail::in_quotes(std::string_view text) { return serialise(text); }

std::string to_json(const Dump& dump) {
  return JsonObject()
      .add("tasks", dump.tasks)
      .add("groups", json_of(dump.groups))
      .add("cycles", json_of(dump.cycles))
      .text();
}

std::string to_json(const Trace& trace) {
  // Each event is a line that is appended in place, because the text may be hundreds of megabytes long.
  std::string text = R"({"displayTimeUnit":"ns","otherData":)" +
                     JsonObject().add("overwritten", trace.overwritten).text() + R"(,"traceEvents":[)";
  const auto add = [&](const JsonObject& event) {
    text.append(text.ends_with('[') ? "\n" : ",\n").append(event.text());
  };

  for (std::size_t track = 0; track <= trace.workers; ++track) {
    const std::string name = track < trace.workers ? "worker " + std::to_string(track) : "other threads";
    add(trace_event("M", "thread_name", track, {}).add("args", JsonObject().add("name", name)));
  }
  std::uint64_t arrows = 0;
  for (const Trace::Poll& poll : trace.polls) {
    // An arrow needs a slice at each end, and a wake may come from outside any poll.
    if (poll.wake) {
      const std::size_t track = poll.wake->worker.value_or(trace.workers);
      add(trace_slice("wake", track, poll.wake->at, poll.wake->at, JsonObject().add("task", poll.task_id)));
      add(trace_event("s", "wake", track, poll.wake->at).add("id", ++arrows));
    }
    const std::string place = detail::place_text(poll.spawned_at);
    JsonObject arguments;
    arguments.add("task", poll.task_id).add("spawned_at", place);
    add_scheduling_group(arguments, poll.scheduling_group, poll.scheduling_group_name);
    add(trace_slice(poll.task_name.empty() ? place : poll.task_name, poll.worker, poll.begin, poll.end, arguments));
    if (poll.wake) add(trace_event("f", "wake", poll.worker, poll.begin).add("id", arrows).add("bp", "e"));
  }
  for (const Trace::Steal& steal : trace.steals) {
    add(trace_event("i", "steal", steal.worker, steal.at)
            .add("s", "t")
            .add("args", JsonObject().add("from_worker", steal.victim).add("tasks", steal.tasks)));
  }
  for (const Trace::Park& park : trace.parks) add(trace_slice("parked", park.worker, park.begin, park.end));
  text += "\n]}\n";
  return text;
}

}  // namespace rouse
