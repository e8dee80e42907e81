// What a node must remember through a crash: its term, its vote and its entries.
#pragma once

#include <algorithm>
#include <stdexcept>

#include <rouse/rouse.hpp>

#include "encoding.hpp"
#include "node.hpp"

namespace raft {

/// A change takes effect in memory at once. `write_changes` then appends it to the file, and `synced` waits for that.
class Log {
 public:
  explicit Log(Bug bug) : bug_(bug) {}

  rouse::Task<> open(std::string path) {
    const rouse::Result<std::string> content = co_await rouse::fs::read(path);
    if (content.error() != std::errc::no_such_file_or_directory) {
      std::string_view records = *content;
      if (!load_record(records)) throw std::runtime_error(path + " is damaged, or is no log of this store");
      // A crash can tear only the last record, of which nobody has been told.
      while (load_record(records)) continue;
    }
    // After a kill or a failed sync, the page cache shows bytes that are not on the disk, and another sync may not put
    // them there. A new file is durable with its directory entry, and has no torn end.
    const std::string everything = take_record();
    (co_await rouse::fs::replace(path, everything)).value();
    file_ = *co_await rouse::File::open(path, {.append = true});
  }

  /// Ends only by throwing the disk's error. The changes that come during one sync share the next.
  rouse::Task<> write_changes() {
    for (;;) {
      co_await progress_.wait_until([&] { return synced_changes_ < changes_; });
      const std::uint64_t changes = changes_;
      const std::string record = take_record();
      (co_await file_.write_all(record)).value();
      (co_await file_.sync()).value();
      synced_changes_ = changes;
      progress_.notify_all();
    }
  }

  /// A future that waits until every change so far is on the disk.
  auto synced() {
    return progress_.wait_until([this, needed = changes_] { return synced_changes_ >= needed; });
  }

  Term term() const { return term_; }
  NodeId vote() const { return vote_; }
  Index last_index() const { return entries_.size(); }
  const Entry& at(Index index) const { return entries_.at(index - 1); }
  /// 0 if there is no such entry.
  Term term_at(Index index) const { return index == 0 || index > last_index() ? 0 : at(index).term; }

  void set_term_and_vote(Term term, NodeId vote) {
    term_ = term;
    vote_ = vote;
    note_change();
  }

  /// Makes `entry` the last entry, and drops those that were at `index` or later.
  void put(Index index, Entry entry) {
    entries_.resize(index - 1);
    entries_.push_back(std::move(entry));
    written_ = std::min(written_, index - 1);
    note_change();
  }

 private:
  /// The file is a series of these, each with its size and its checksum.
  struct Record {
    Term term = 0;
    NodeId vote = nobody;
    Index kept = 0;  ///< `entries` replace all but this many of the earlier entries.
    std::vector<Entry> entries = {};

    static auto fields(auto& self) { return std::tie(self.term, self.vote, self.kept, self.entries); }
  };

  /// FNV-1a.
  static std::uint64_t checksum(std::string_view bytes) {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
    return hash;
  }

  std::string take_record() {
    Record record{term_, vote_, written_};
    if (bug_ == Bug::vote_not_stored) record.vote = nobody;
    while (written_ < last_index()) record.entries.push_back(at(++written_));
    const std::string body = encoded(record);
    return encoded(body) + encoded(checksum(body));
  }

  bool load_record(std::string_view& bytes) {
    std::string body;
    std::uint64_t sum = 0;
    if (!decode(bytes, body) || !decode(bytes, sum) || sum != checksum(body)) return false;
    Record record;
    if (std::string_view rest = body; !decode(rest, record)) return false;
    term_ = record.term;
    vote_ = record.vote;
    entries_.resize(record.kept);
    std::ranges::move(record.entries, std::back_inserter(entries_));
    return true;
  }

  void note_change() {
    ++changes_;
    progress_.notify_all();
  }

  const Bug bug_;
  Term term_ = 0;
  NodeId vote_ = nobody;
  std::vector<Entry> entries_;

  rouse::File file_;
  Index written_ = 0;  ///< The entries up to this one need no further record.
  std::uint64_t changes_ = 0;
  std::uint64_t synced_changes_ = 0;
  rouse::Notify progress_;
};

}  // namespace raft
