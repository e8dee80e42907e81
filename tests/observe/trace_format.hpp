// The rules of Chrome's Trace Event Format, for the phases that rouse writes. Those on the order of events and on the
// binding of flows are as its two importers, Perfetto's and Catapult's, apply them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace rouse::test {

class TraceFormat {
 public:
  /// Returns the first rule that the trace breaks, with the event that breaks it, or else an empty string.
  static std::string first_violation(const std::string& text) {
    TraceFormat format;
    try {
      format.check(Json::parse(text));
    } catch (const std::exception& error) {
      return error.what() + (format.current_.empty() ? "" : ": " + format.current_);
    }
    return {};
  }

 private:
  using Json = nlohmann::json;
  using Thread = std::pair<std::int64_t, std::int64_t>;

  static void require(bool holds, const char* rule) {
    if (!holds) throw std::runtime_error(rule);
  }
  static bool has_string(const Json& object, const char* key) {
    return object.contains(key) && object[key].is_string();
  }
  static std::string text_of(const Json& object, const char* key) { return object.value(key, ""); }
  static Thread thread_of(const Json& event) { return {event.at("pid"), event.at("tid")}; }
  /// The format's unit is the microsecond, and importers round to nanoseconds.
  static std::int64_t nanoseconds(const Json& event, const char* key) {
    require(event.contains(key) && event[key].is_number() && event[key] >= 0, "a time is a number from 0");
    return std::llround(event[key].get<double>() * 1000);
  }

  void check(const Json& trace) {
    require(trace.is_object() && trace.at("traceEvents").is_array(), "a trace has an array of events");
    const std::string unit = trace.value("displayTimeUnit", "ms");
    require(unit == "ms" || unit == "ns", "displayTimeUnit is ms or ns");
    // Importers sort the events by time, and keep the order of the file among those of one instant.
    std::multimap<std::int64_t, const Json*> by_time;
    for (const Json& event : trace["traceEvents"]) {
      current_ = event.dump();
      check_fields(event);
      if (text_of(event, "ph") != "M") by_time.emplace(nanoseconds(event, "ts"), &event);
    }
    for (const auto& [time, event] : by_time) {
      current_ = event->dump();
      check_order(time, *event);
    }
    current_.clear();
    require(open_ids_.empty(), "every flow and every async event ends");
  }

  void check_fields(const Json& event) {
    require(has_string(event, "ph") && has_string(event, "name"), "an event has a phase and a name");
    for (const char* id : {"pid", "tid"})
      require(event.contains(id) && event[id].is_number_integer(), "pid and tid are whole numbers");
    require(!event.contains("cat") || event["cat"].is_string(), "the categories are a string");
    require(!event.contains("args") || event["args"].is_object(), "args is an object");
    const std::string phase = text_of(event, "ph");
    require(phase.size() == 1 && std::string("XiMsfbe").find(phase) != std::string::npos, "the phase is known");
    if (phase == "M") {
      const std::string name = text_of(event, "name");
      require(name == "process_name" || name == "thread_name", "metadata has a known name");
      require(event.contains("args") && has_string(event["args"], "name"), "metadata has the name in args");
      require(named_.insert({name, thread_of(event)}).second, "nothing is named twice");
    } else if (phase == "i") {
      const std::string scope = event.value("s", "t");
      require(scope == "g" || scope == "p" || scope == "t", "an instant's scope is g, p or t");
    } else if (std::string("sfbe").find(phase) != std::string::npos) {
      require(has_string(event, "cat") && (has_string(event, "id") || event.value("id", Json()).is_number_integer()),
              "a flow or an async event has a category and an id");
    }
  }

  void check_order(std::int64_t time, const Json& event) {
    const char phase = text_of(event, "ph")[0];
    std::vector<std::int64_t>& ends = slice_ends_[thread_of(event)];
    std::erase_if(ends, [&](std::int64_t end) { return end < time; });
    if (phase == 'X') {
      std::erase(ends, time);
      const std::int64_t end = time + nanoseconds(event, "dur");
      require(ends.empty() || end <= ends.back(), "the slices of a thread nest");
      ends.push_back(end);
    } else if (phase != 'i') {
      // The category and the id alone tie events together, even across processes.
      const bool is_flow = phase == 's' || phase == 'f';
      const std::string id = (is_flow ? "flow " : "async ") + text_of(event, "cat") + ' ' + event["id"].dump();
      if (phase == 's' || phase == 'b') {
        require(open_ids_.emplace(id, text_of(event, "name")).second, "an id is not begun while it is open");
      } else {
        const auto begun = open_ids_.extract(id);
        require(begun && begun.mapped() == text_of(event, "name"),
                "an end follows a beginning with its category, name and id");
      }
      require(phase != 'f' || text_of(event, "bp") == "e", "a flow ends in its enclosing slice");
      require(!is_flow || !ends.empty(), "a flow binds to a slice that has begun");
    }
  }

  std::string current_;
  std::set<std::pair<std::string, Thread>> named_;
  std::map<std::string, std::string> open_ids_;             ///< Gives the name that each began with.
  std::map<Thread, std::vector<std::int64_t>> slice_ends_;  ///< Of the open slices, outermost first.
};

}  // namespace rouse::test
