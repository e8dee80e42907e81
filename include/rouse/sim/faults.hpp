#pragma once

#include <chrono>
#include <cstddef>
#include <source_location>

#include <rouse/runtime/scheduler.hpp>
#include <rouse/time/clock.hpp>

namespace rouse {

/// What `Cluster::inject_faults` may do. Each seed picks some of the kinds that are allowed here.
struct FaultOptions {
  bool crashes = true;                         ///< Hosts lose power, or their programs are killed, and they restart.
  bool pauses = true;                          ///< Hosts stand still.
  bool partitions = true;                      ///< Links are cut, both ways or one way.
  bool resets = true;                          ///< TCP connections are reset.
  bool links = true;                           ///< Links are slow, and lose, duplicate and reorder.
  bool disks = true;                           ///< Disks are slow or full, or return errors.
  bool clocks = true;                          ///< Clocks drift and jump ahead.
  Duration longest = std::chrono::seconds(3);  ///< No fault lasts longer than this.
  std::size_t most_down = unlimited;           ///< At most this many hosts are crashed or paused at once.
};

/// Marks a rare branch of your own, as FoundationDB's `BUGGIFY` does. Each place that calls it is switched on in half
/// of the seeds, and then gives true with the given chance. Outside a simulation it always gives false.
///
/// Errors: in a simulation, throws `std::invalid_argument` unless the chance is from 0 to 1.
bool buggify(double chance = 0.25, std::source_location place = std::source_location::current());

}  // namespace rouse
