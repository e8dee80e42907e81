#include <rouse/sim/timeline.hpp>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "observe/text.hpp"
#include "sim/record/report.hpp"

namespace rouse {
namespace detail {
namespace {

using TimelineKind = Timeline::Event::Kind;

std::string route_of(const Timeline& timeline, const Timeline::Event& message) {
  const std::string size = std::to_string(message.bytes) + (message.bytes == 1 ? " byte " : " bytes ");
  return (message.bytes == 0 ? "" : size) + "from port " + std::to_string(message.from_port) + " to " +
         timeline.hosts.at(message.to_host) + ':' + std::to_string(message.to_port);
}

/// Writes a timeline as trace events.
class TimelineTrace {
 public:
  explicit TimelineTrace(const Timeline& timeline) : timeline_(timeline), free_from_(timeline.hosts.size()) {}

  std::string write() && {
    text_ = R"({"displayTimeUnit":"ns","otherData":{"dropped_faults":)" + std::to_string(timeline_.dropped_faults) +
            R"(,"dropped_annotations":)" + std::to_string(timeline_.dropped_annotations) + R"(,"dropped_messages":)" +
            std::to_string(timeline_.dropped_messages) + R"(},"traceEvents":[)";
    for (std::size_t host = 0; host < timeline_.hosts.size(); ++host) {
      add('M', "process_name", host, events, {}, argument("name", timeline_.hosts[host]));
      for (const Track track : {events, sent, due})
        add('M', "thread_name", host, track, {}, argument("name", track_names[track]));
    }
    std::vector<std::pair<Timeline::Time, std::size_t>> arrivals;
    for (std::size_t id = 0; id < timeline_.events.size(); ++id) {
      const Timeline::Event& event = timeline_.events[id];
      if (event.kind == TimelineKind::message) {
        const Timeline::Time at = add_slice(event, event.host, sent, event.at);
        if (event.until == event.at) continue;
        add('s', "message", event.host, sent, at, id_member(id));
        arrivals.emplace_back(std::max(event.until, at), id);
      } else if (event.until == event.at) {
        add('i', event.text, event.host, events, event.at, R"(,"s":"t")");
      } else {
        // The faults of a host overlap without nesting, which only async events may do.
        add('b', event.text, event.host, events, event.at, id_member(id));
        add('e', event.text, event.host, events, event.until, id_member(id));
      }
    }
    std::ranges::sort(arrivals);
    for (const auto& [time, id] : arrivals) {
      const Timeline::Event& event = timeline_.events[id];
      const Timeline::Time at = add_slice(event, event.to_host, due, time);
      add('f', "message", event.to_host, due, at, id_member(id) + R"(,"bp":"e")");
    }
    return std::move(text_) + "\n]}\n";
  }

 private:
  enum Track : unsigned char { events, sent, due };
  static constexpr std::array track_names{"events", "messages sent", "messages due"};
  /// A viewer binds an arrow to a slice by its time, and many messages may share an instant. So each gets a slice of
  /// this length, which begins after the previous slice of its track has ended.
  static constexpr Timeline::Time slice_length{10};

  static std::string argument(const std::string& key, std::string_view value) {
    return R"(,"args":{")" + key + "\":" + in_quotes(value) + '}';
  }
  static std::string id_member(std::size_t id) { return R"(,"id":)" + std::to_string(id + 1); }
  static std::string microseconds_text(Timeline::Time time) {
    const auto [whole, fraction] = std::lldiv(time.count(), 1000);
    std::array<char, 48> text{};
    std::snprintf(text.data(), text.size(), "%lld.%03lld", whole, fraction);
    return text.data();
  }

  /// Returns the time at which the slice begins.
  Timeline::Time add_slice(const Timeline::Event& message, std::size_t host, Track track, Timeline::Time time) {
    Timeline::Time& free_from = free_from_.at(host)[track];
    const Timeline::Time at = std::max(time, free_from);
    free_from = at + 2 * slice_length;
    add('X', message.text, host, track, at,
        R"(,"dur":)" + microseconds_text(slice_length) + argument("message", route_of(timeline_, message)));
    return at;
  }

  // As on Linux, no two threads have the same id, and a process has the id of its first thread.
  void add(char phase, std::string_view name, std::size_t host, Track track, Timeline::Time at, std::string_view more) {
    const std::size_t process = host * track_names.size() + 1;
    text_.append(text_.ends_with('[') ? "\n" : ",\n").append(R"({"ph":")").append(1, phase);
    text_.append(R"(","cat":"rouse","name":)").append(in_quotes(name));
    text_.append(R"(,"pid":)").append(std::to_string(process));
    text_.append(R"(,"tid":)").append(std::to_string(process + track));
    text_.append(R"(,"ts":)").append(microseconds_text(at)).append(more).append("}");
  }

  const Timeline& timeline_;
  std::vector<std::array<Timeline::Time, track_names.size()>> free_from_;
  std::string text_;
};

}  // namespace
}  // namespace detail

std::string to_string(const Timeline& timeline) {
  std::string text;
  for (const auto& [count, kind] : {std::pair(timeline.dropped_faults, "faults"),
                                    {timeline.dropped_annotations, "annotations"},
                                    {timeline.dropped_messages, "messages"}}) {
    if (count == 0) continue;
    text.append(text.empty() ? "Earlier events that are left out: " : ", ").append(kind).append(" ");
    text.append(std::to_string(count));
  }
  if (!text.empty()) text += ".\n";
  if (timeline.events.empty()) return text;

  const std::size_t time_width = detail::seconds_text(timeline.events.back().at).size();
  std::size_t name_width = 0;
  for (const std::string& name : timeline.hosts) name_width = std::max(name_width, name.size());
  for (const Timeline::Event& event : timeline.events) {
    const std::string time = detail::seconds_text(event.at);
    const std::string& host = timeline.hosts.at(event.host);
    text.append(time_width - std::min(time_width, time.size()), ' ').append(time).append("  ");
    text.append(detail::one_line(host)).append(name_width - host.size() + 2, ' ').append(detail::one_line(event.text));
    if (event.kind == detail::TimelineKind::message) {
      text.append(": ").append(detail::one_line(detail::route_of(timeline, event)));
      if (event.until != event.at) text.append(", due at ").append(detail::seconds_text(event.until));
    }
    text += '\n';
  }
  return text;
}

std::string to_json(const Timeline& timeline) { return detail::TimelineTrace(timeline).write(); }

}  // namespace rouse
