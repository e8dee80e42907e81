#include "sim/disk/disk.hpp"

#include <algorithm>
#include <chrono>
#include <new>
#include <ranges>
#include <set>
#include <utility>
#include <vector>

#include <rouse/detail/core/assertion.hpp>

#include "sim/simulation.hpp"

namespace rouse::detail {
namespace {

/// The date at which a host's clock shows zero. A simulation starts a year later, on 1 January 2026.
constexpr std::chrono::seconds date_of_clock_zero{1'735'689'600};

// The oldest moves are written back once the journal is heavy, so that a program that never syncs a directory does not
// keep every file that it has removed.
constexpr std::uint64_t heaviest_journal = 1024;
constexpr std::uint64_t bytes_per_weight = std::uint64_t{16} * 1024;
constexpr std::size_t moves_always_kept = 8;

/// One crash in this many keeps everything, and as many keep nothing. The others decide for each file.
constexpr std::uint64_t crashes_per_extreme = 8;

}  // namespace

SimInode::~SimInode() {
  std::shared_ptr<SimInode> orphans;
  const auto release_children = [&](SimInode& directory) {
    for (Entries* children : {&directory.entries, &directory.stored_entries}) {
      for (; !children->empty(); children->erase(children->begin())) {
        const std::shared_ptr<SimInode>& child = children->begin()->second;
        if (child.use_count() == 1) child->next_orphan_ = std::exchange(orphans, child);
      }
    }
  };
  release_children(*this);
  while (orphans) release_children(*std::exchange(orphans, std::move(orphans->next_orphan_)));
}

bool SimInode::is_within(const SimInode& ancestor) const noexcept {
  const SimInode* inode = this;
  while (inode != &ancestor && inode->parent != nullptr && inode->parent != inode) inode = inode->parent;
  return inode == &ancestor;
}

std::string SimInode::path() const {
  if (parent == nullptr) return name;
  std::string found;
  for (const SimInode* inode = this; inode->parent != inode; inode = inode->parent) found.insert(0, '/' + inode->name);
  return found.empty() ? "/" : found;
}

SimInode& SimDisk::root() {
  if (root_) return *root_;
  root_ = std::make_shared<SimInode>();
  root_->parent = root_.get();
  root_->permissions = 0755;
  create(*root_, "tmp", true, 01777);
  finish_sync(*root_, moves_);
  return *root_;
}

void SimDisk::touch(SimInode& inode) const noexcept {
  inode.modified = Duration(date_of_clock_zero).after(host_.now()).time_since_epoch();
}

SimInode& SimDisk::create(SimInode& directory, std::string_view name, bool is_directory, unsigned permissions) {
  const auto inode = std::make_shared<SimInode>();
  if (!is_directory) inode->data.emplace();
  inode->permissions = permissions;
  touch(*inode);
  rename(*inode, directory, name);
  return *inode;
}

void SimDisk::rename(SimInode& inode, SimInode& directory, std::string_view name) {
  move(inode, {directory.shared_from_this(), std::string(name)});
}

void SimDisk::remove(SimInode& inode) { move(inode, {}); }

void SimDisk::move(SimInode& inode, Link to) {
  // These lines allocate, and come before the first change.
  std::list<Move> entry;
  Move& move = entry.emplace_back(Move{.inode = inode.shared_from_this(), .from = {}, .to = std::move(to)});
  if (inode.parent) move.from = {inode.parent->shared_from_this(), inode.name};
  SimInode* const source = inode.parent;
  SimInode* const target = move.to.directory.get();
  std::string name = target ? move.to.name : inode.name;
  const std::shared_ptr<SimInode> gone = target ? std::exchange(target->entries[name], move.inode) : move.inode;

  if (source) {
    source->entries.erase(inode.name);
    touch(*source);
  }
  if (target) {
    inode.parent = target;
    inode.name = std::move(name);
    touch(*target);
  }
  if (gone) unlink(*gone);

  move.number = moves_++;
  move.weight = 1 + (gone && gone->data ? gone->data->used() / bytes_per_weight : 0);
  move.is_barrier = source != nullptr && (inode.is_directory() || (target != nullptr && target != source));
  journal_weight_ += move.weight;
  journal_.splice(journal_.end(), entry);
  for (; journal_weight_ > heaviest_journal && journal_.size() > moves_always_kept; journal_.pop_front()) {
    store(journal_.front());
  }
}

void SimDisk::unlink(SimInode& inode) noexcept {
  inode.parent = nullptr;
  if (inode.openers == 0 && inode.data) used_ -= inode.data->used();
}

void SimDisk::close(SimInode& inode) noexcept {
  if (--inode.openers == 0 && inode.parent == nullptr) unlink(inode);
}

std::size_t SimDisk::write(SimInode& file, std::uint64_t offset, std::span<const std::byte> bytes) {
  const std::uint64_t before = file.data->used();
  const std::size_t count = file.data->write(offset, bytes, options.capacity - std::min(used_, options.capacity));
  used_ += file.data->used() - before;
  if (count > 0) touch(file);
  return count;
}

void SimDisk::truncate(SimInode& file, std::uint64_t size) {
  const std::uint64_t before = file.data->used();
  file.data->truncate(size);
  used_ -= before - file.data->used();
  touch(file);
}

std::uint64_t SimDisk::begin_sync(const SimInode& inode) const noexcept {
  return inode.data ? inode.data->changes() : moves_;
}

void SimDisk::finish_sync(SimInode& inode, std::uint64_t end) {
  if (inode.data) return inode.data->sync(end);
  for (Move& move : journal_) {
    move.is_chosen = move.number < end && (move.from.directory.get() == &inode || move.to.directory.get() == &inode);
  }
  store_chosen();
}

void SimDisk::store(const Move& move) {
  if (move.to.directory) move.to.directory->stored_entries[move.to.name] = move.inode;
  if (move.from.directory) move.from.directory->stored_entries.erase(move.from.name);
  journal_weight_ -= move.weight;
}

// The moves of one name reach the disk in order. Otherwise a new file could take the place of one that was renamed
// before, and that file would be left without a name.
void SimDisk::store_chosen() {
  std::set<std::pair<const SimInode*, std::string_view>> names;  // Never iterated, since addresses differ between runs.
  bool is_before_barrier = false;
  for (Move& move : std::views::reverse(journal_)) {
    const auto links = {&move.from, &move.to};
    const auto is_needed = [&](const Link* link) { return names.contains({link->directory.get(), link->name}); };
    move.is_chosen = move.is_chosen || is_before_barrier || std::ranges::any_of(links, is_needed);
    if (!move.is_chosen) continue;
    is_before_barrier = is_before_barrier || move.is_barrier;
    for (const Link* link : links) {
      if (link->directory) names.emplace(link->directory.get(), link->name);
    }
  }
  for (auto move = journal_.begin(); move != journal_.end();) {
    if (move->is_chosen) store(*move);
    move = move->is_chosen ? journal_.erase(move) : std::next(move);
  }
}

void SimDisk::lose_power() noexcept {
  if (!root_) return;
  std::optional<Survival::Kind> kind;
  if (const std::uint64_t drawn = random.below(crashes_per_extreme); drawn < 2) {
    kind = drawn == 0 ? Survival::Kind::all : Survival::Kind::none;
  }
  try {
    lose_moves(kind ? *kind : Survival::pick_kind(random));
    drop_journal();
    reload(kind);
  } catch (const std::bad_alloc&) {
    // The run has failed, and a half-loaded tree is of no use to its drain.
    Simulation::fail_for_memory();
    drop_journal();
    root_.reset();
    used_ = 0;
  }
}

// After unsynced renames, one directory may hold another in the cache, and be held by it on the disk.
void SimDisk::drop_journal() noexcept {
  for (const Move& move : journal_) {
    if (move.to.directory) move.to.directory->entries.clear();
  }
  journal_.clear();
  journal_weight_ = 0;
}

void SimDisk::lose_moves(Survival::Kind kind) {
  Survival survival(random, kind, journal_.size());
  for (std::size_t index = 0; Move & move : journal_) move.is_chosen = survival.keeps(index++);
  store_chosen();
  const auto path_of = [](const Link& link) {
    return (link.directory->parent == link.directory.get() ? "" : link.directory->path()) + '/' + link.name;
  };
  for (const Move& move : journal_) {
    if (!move.from.directory) {
      host_.record("loses the creation of " + path_of(move.to));
    } else if (!move.to.directory) {
      host_.record("loses the removal of " + path_of(move.from));
    } else {
      host_.record("loses the rename of " + path_of(move.from) + " to " + path_of(move.to));
    }
  }
}

void SimDisk::reload(std::optional<Survival::Kind> kind) {
  used_ = 0;
  for (std::vector<SimInode*> left{root_.get()}; !left.empty();) {
    SimInode& directory = *left.back();
    left.pop_back();
    directory.entries = directory.stored_entries;
    for (const auto& [name, inode] : directory.entries) {
      ROUSE_ASSERT(inode->openers == 0, "the processes of a host are dead before its disk loses power");
      inode->parent = &directory;
      inode->name = name;
      inode->is_directory() ? left.push_back(inode.get()) : lose_writes(*inode, kind);
    }
  }
}

void SimDisk::lose_writes(SimInode& file, std::optional<Survival::Kind> kind) {
  const std::size_t unsynced = file.data->unsynced();
  const bool size_survives = !kind && random.one_in(2);
  const auto loss = file.data->lose_power(random, kind ? *kind : Survival::pick_kind(random), size_survives);
  used_ += file.data->used();
  if (unsynced > 0) {
    host_.record("loses " + std::to_string(loss.changes) + " of " + std::to_string(unsynced) + " unsynced changes to " +
                 file.path());
  }
  if (loss.after_failed_syncs > 0) host_.record("loses what a failed sync did not write to " + file.path());
}

}  // namespace rouse::detail
