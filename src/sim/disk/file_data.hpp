// The bytes of a simulated file exist twice: in the page cache, which reads see, and on the disk, which a crash leaves.
// A list of unsynced changes leads from the second to the first. All three share their sectors, which never change.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <span>

#include "sim/disk/survival.hpp"

namespace rouse::detail {

class SimFileData {
 public:
  /// The disk writes this many bytes atomically.
  static constexpr std::size_t sector_size = 512;

  std::uint64_t size() const noexcept { return cached_.size; }
  /// The size without the holes.
  std::uint64_t used() const noexcept { return cached_.used; }

  std::size_t read(std::uint64_t offset, std::span<std::byte> buffer) const noexcept;
  /// Writes as many of the bytes as add at most `room` to `used`, and returns their number.
  std::size_t write(std::uint64_t offset, std::span<const std::byte> bytes, std::uint64_t room);
  void truncate(std::uint64_t size);

  /// The number of changes that were ever made. A sync takes this number when it begins.
  std::uint64_t changes() const noexcept { return written_back_ + unsynced_.size(); }
  std::size_t unsynced() const noexcept { return unsynced_.size(); }
  /// Puts the changes before number `end` on the disk.
  void sync(std::uint64_t end);
  /// As `sync`, but only some of the sectors arrive. The others count as clean all the same, as they do on Linux.
  void fail_sync(std::uint64_t end, RandomGenerator& random);

  struct Loss {
    std::size_t changes = 0;
    std::size_t after_failed_syncs = 0;
  };
  /// Puts some of the unsynced changes on the disk, and drops the page cache.
  Loss lose_power(RandomGenerator& random, Survival::Kind kind, bool size_survives);

 private:
  struct Sector {
    std::size_t length = 0;  ///< The bytes from here on are a hole, and are zero.
    std::array<std::byte, sector_size> bytes = {};
  };

  /// The new content of the sector that starts at `offset`, or without a sector, a truncation to `offset`.
  struct Change {
    std::uint64_t offset;
    std::shared_ptr<const Sector> sector;
  };

  struct Image {
    void apply(const Change& change);

    std::uint64_t size = 0;
    std::uint64_t used = 0;
    std::map<std::uint64_t, std::shared_ptr<const Sector>> sectors;  ///< The key is the sector's offset.
  };

  void make(Change change);
  void drop_oldest() noexcept;

  Image cached_;
  Image stored_;
  std::deque<Change> unsynced_;
  std::uint64_t written_back_ = 0;  ///< The number of changes that have left `unsynced_`.
  std::size_t lost_by_failed_syncs_ = 0;
};

}  // namespace rouse::detail
