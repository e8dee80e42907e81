#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <rouse/sim/timeline.hpp>
#include <rouse/time/clock.hpp>

#include "sim/record/step_log.hpp"

namespace rouse::detail {

class SimHost;
class Simulation;
struct SimTask;

/// Keeps what a failed run is explained with. No call that records throws, and none draws a random number.
class Recorder {
 public:
  /// A message between two sockets, when it is sent, or when something other than its plain arrival happens to it.
  struct Message {
    const char* what;  ///< A literal, such as "TCP data" or "UDP datagram lost".
    const SimHost& from;
    const SimHost& to;
    std::uint16_t from_port;
    std::uint16_t to_port;
    std::size_t size;
    Clock::time_point arrival;  ///< The true time at which it is due, or now.
  };

  /// Tells apart the faults that last, among those of one host. A partition has the index of the other host.
  using Span = int;
  static constexpr Span down = -1;
  static constexpr Span paused = -2;

  /// The simulation is still being constructed.
  explicit Recorder(Simulation& simulation) : simulation_(simulation) {}

  /// A poll has just returned.
  void end_step(const SimTask& task, bool has_ended) noexcept {
    if (steps) log_step(task, has_ended);
  }
  /// The run has failed, or its root has ended. What follows is only the drain.
  void freeze() noexcept;

  /// A fault or its end, or a start or an exit of a program, as in "crashes".
  void fault(const SimHost& host, std::string_view what) noexcept;
  /// A fault that lasts until `end_span`.
  void begin_span(const SimHost& host, Span span, std::string_view what) noexcept;
  void end_span(const SimHost& host, Span span) noexcept;
  void end_partitions() noexcept;
  void end_all_spans() noexcept;
  /// A task of the host has failed, and nobody awaits it.
  void failure(const SimHost& host, const std::exception_ptr& exception) noexcept;
  void annotation(const SimHost& host, std::string_view text) noexcept;
  void message(const Message& message) noexcept;

  /// Mixes a value that the user's code has produced into the present step's fingerprint.
  void observe(std::uint64_t value) noexcept {
    if (steps) steps->observe(value);
  }
  void observe(std::span<const std::byte> bytes) noexcept {
    if (steps) steps->observe(bytes);
  }

  Timeline timeline() const;
  /// The host that the exception came from, if that was the first `failure`. Otherwise null.
  const SimHost* host_that_threw(const std::exception_ptr& exception) const noexcept {
    return exception == first_failure_ ? failed_host_ : nullptr;
  }

  std::optional<StepLog> steps;  ///< Is kept only for the check for determinism.

 private:
  /// The latest entries of one kind. Each kind has a ring of its own, so that messages cannot crowd out faults.
  template <class Entry>
  struct Ring {
    template <class Make>
    void push(std::size_t capacity, Make make) noexcept;

    std::deque<Entry> entries;
    std::uint64_t dropped = 0;
  };

  struct Line {
    std::uint64_t number;  ///< Orders the entries of all the rings.
    Timeline::Time at;
    Timeline::Time until;
    std::uint16_t host;
    std::string text;
  };

  /// This is all that a passing run pays for each message, so nothing is formatted yet.
  struct Sent {
    std::uint64_t number;
    Timeline::Time at;
    Timeline::Time until;
    const char* what;
    std::size_t size;
    std::uint16_t from, to, from_port, to_port;
  };

  void add_line(Ring<Line>& ring, const SimHost& host, std::string_view text, std::string_view more = {}) noexcept;
  void end_fault(std::uint64_t place) noexcept;
  void log_step(const SimTask& task, bool has_ended) noexcept;

  Simulation& simulation_;
  bool is_frozen_ = false;
  std::uint64_t recorded_ = 0;
  Ring<Line> faults_;
  Ring<Line> annotations_;
  Ring<Sent> messages_;
  /// The place of each fault that still lasts, among all the faults so far.
  std::map<std::pair<std::uint16_t, Span>, std::uint64_t> open_spans_;
  std::exception_ptr first_failure_;
  const SimHost* failed_host_ = nullptr;
};

}  // namespace rouse::detail
