#pragma once

#include <rouse/sim/host.hpp>

#include "sim/random_generator.hpp"

namespace rouse::detail {

class SimHost;

/// A host's file system, with its page cache.
class SimDisk {
 public:
  SimDisk(SimHost&, const DiskOptions& own_options, RandomGenerator) noexcept : options(own_options) {}

  /// Keeps what was synced, and a seeded part of the rest.
  void lose_power() noexcept {}
  /// The bytes that count towards the capacity.
  std::uint64_t used() const noexcept { return 0; }

  DiskOptions options;
};

}  // namespace rouse::detail
