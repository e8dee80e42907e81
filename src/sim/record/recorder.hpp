#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include <rouse/time/clock.hpp>

namespace rouse::detail {

class SimHost;
class Simulation;
struct SimTask;

/// Keeps what a failed run is explained with. No call throws, and none draws a random number.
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

  /// The simulation is still being constructed.
  explicit Recorder(Simulation&) noexcept {}

  /// These two surround a poll. A task that waits in place lets other steps come between them.
  void begin_step(const SimTask&) noexcept {}
  void end_step(const SimTask&, bool /*has_ended*/) noexcept {}
  /// The run has failed, or its root has ended. What follows is only the drain.
  void freeze() noexcept {}

  /// A fault or its end, or a start or an exit of a program, as in "crashes".
  void fault(const SimHost&, std::string_view) noexcept {}
  void message(const Message&) noexcept {}

  /// Mixes a value that the user's code has produced into the present step's fingerprint.
  void observe(std::uint64_t) noexcept {}
  void observe(std::span<const std::byte>) noexcept {}
};

}  // namespace rouse::detail
