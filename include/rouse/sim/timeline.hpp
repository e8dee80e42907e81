#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rouse {

/// What happened on each host of a simulation, up to its failure or the end of its root task.
struct Timeline {
  /// Simulated time since the start of the run. The hosts' own clocks do not affect it.
  using Time = std::chrono::nanoseconds;

  /// One line of the timeline.
  struct Event {
    /// What an event stands for.
    enum class Kind {
      fault,       ///< A fault or its end, or the start or the end of a program.
      annotation,  ///< A line from `annotate`.
      message,     ///< `host` sends a message, or the message is lost or delayed.
    };

    Kind kind = Kind::fault;
    Time at = {};
    /// When a message is due, or when a crash, a pause or a partition ends. For other events it equals `at`.
    Time until = {};
    std::size_t host = 0;  ///< An index into `hosts`.
    std::string text;

    // Only a message has these.
    std::size_t to_host = 0;
    std::uint16_t from_port = 0;
    std::uint16_t to_port = 0;
    std::size_t bytes = 0;
  };

  std::vector<std::string> hosts;  ///< The names of the hosts.
  std::vector<Event> events;       ///< In the order in which they happened.

  // A timeline keeps the latest events of each kind, and counts the earlier ones here.
  std::uint64_t dropped_faults = 0;
  std::uint64_t dropped_annotations = 0;
  std::uint64_t dropped_messages = 0;
};

/// The timeline as text, with a line for each event.
std::string to_string(const Timeline& timeline);
/// The timeline in Chrome's trace event format, which Perfetto opens. Each host is a process.
std::string to_json(const Timeline& timeline);

/// Adds a line of your own, such as "becomes leader of term 3", to the simulation's timeline, under the calling task's
/// host. `ExploreOptions::check_determinism` compares the text. Outside a simulation this function does nothing.
void annotate(std::string_view text) noexcept;

}  // namespace rouse
