// A simulated disk's tree of files exists twice, as a file's bytes do: in the cache, and on the disk. A journal of
// unsynced creations, renames and removals leads from the second to the first.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <rouse/sim/host.hpp>

#include "sim/disk/file_data.hpp"
#include "sim/random_generator.hpp"

namespace rouse::detail {

class SimHost;

/// A file or a directory. There are no hard links, so an inode has at most one name.
///
/// No walk of the tree is recursive, since renames can make a tree of any depth, and the walk may be on a fiber.
struct SimInode : std::enable_shared_from_this<SimInode> {
  using Entries = std::map<std::string, std::shared_ptr<SimInode>, std::less<>>;

  SimInode() = default;
  SimInode(const SimInode&) = delete;
  SimInode& operator=(const SimInode&) = delete;
  ~SimInode();

  bool is_directory() const noexcept { return !data; }
  /// True if this inode is `ancestor`, or is below it.
  bool is_within(const SimInode& ancestor) const noexcept;
  std::string path() const;

  SimInode* parent = nullptr;  ///< Null once the inode is removed. The root is its own parent.
  std::string name;
  unsigned permissions = 0;
  Clock::duration modified = {};  ///< Counts from the Unix epoch.
  std::size_t openers = 0;
  std::uint64_t failed_syncs = 0;

  std::optional<SimFileData> data;
  Entries entries;
  Entries stored_entries;

 private:
  std::shared_ptr<SimInode> next_orphan_;  ///< Links the inodes that a destructor has yet to destroy.
};

/// A host's file system, with its page cache. The callers have checked that each change is valid.
class SimDisk {
 public:
  SimDisk(SimHost& host, const DiskOptions& own_options, RandomGenerator own_random) noexcept
      : options(own_options), random(own_random), host_(host) {}
  SimDisk(const SimDisk&) = delete;
  SimDisk& operator=(const SimDisk&) = delete;
  ~SimDisk() { drop_journal(); }

  /// A new disk holds only `/tmp`.
  SimInode& root();

  SimInode& create(SimInode& directory, std::string_view name, bool is_directory, unsigned permissions);
  /// Replaces whatever has the new name.
  void rename(SimInode& inode, SimInode& directory, std::string_view name);
  void remove(SimInode& inode);
  /// Frees the space of a removed file when its last opener has gone.
  void close(SimInode& inode) noexcept;

  /// Returns how many of the bytes there was space for.
  std::size_t write(SimInode& file, std::uint64_t offset, std::span<const std::byte> bytes);
  void truncate(SimInode& file, std::uint64_t size);

  /// A sync covers only the changes before it began, so it has two halves. The first gives the second its `end`.
  std::uint64_t begin_sync(const SimInode& inode) const noexcept;
  void finish_sync(SimInode& inode, std::uint64_t end);

  /// Keeps what was synced, and a seeded part of the rest. No file is open.
  void lose_power() noexcept;
  /// The bytes that count towards the capacity.
  std::uint64_t used() const noexcept { return used_; }

  DiskOptions options;
  RandomGenerator random;

 private:
  struct Link {
    std::shared_ptr<SimInode> directory;  ///< Null for the source of a creation, and for the target of a removal.
    std::string name;
  };

  struct Move {
    std::shared_ptr<SimInode> inode;
    Link from;
    Link to;
    std::uint64_t number = 0;
    std::uint64_t weight = 0;  ///< Grows with the memory that the move keeps alive.
    /// The move reaches the disk only after all earlier ones. Otherwise it could cut a synced file off from the root.
    bool is_barrier = false;
    bool is_chosen = false;
  };

  void move(SimInode& inode, Link to);
  void unlink(SimInode& inode) noexcept;
  void touch(SimInode& inode) const noexcept;
  void store(const Move& move);
  /// Stores the chosen moves and the earlier ones that they depend on, and takes those out of the journal.
  void store_chosen();
  void lose_moves(Survival::Kind kind);
  /// Leaves the cached tree broken, for `reload` to replace.
  void drop_journal() noexcept;
  /// Replaces the cached tree with the stored one. Without a `kind`, each file draws its own.
  void reload(std::optional<Survival::Kind> kind);
  void lose_writes(SimInode& file, std::optional<Survival::Kind> kind);

  SimHost& host_;
  std::shared_ptr<SimInode> root_;
  std::list<Move> journal_;
  std::uint64_t moves_ = 0;
  std::uint64_t journal_weight_ = 0;
  std::uint64_t used_ = 0;
};

}  // namespace rouse::detail
