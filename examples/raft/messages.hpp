// What nodes and clients say to each other. Each `fields` lists the members that encoding.hpp writes and reads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

namespace raft {

using Term = std::uint64_t;
using Index = std::uint64_t;  ///< An entry's place in the log. The first entry has index 1.
using NodeId = std::size_t;   ///< A node's place in the list of addresses.

constexpr NodeId nobody = std::numeric_limits<NodeId>::max();

enum class Operation { get, put, append };

/// A client's request. A get goes through the log too, which proves that its leader had not been deposed.
struct Command {
  static constexpr std::size_t limit = std::size_t{64} << 10;

  Operation operation = Operation::get;
  std::string key = {};
  std::string value = {};

  bool is_too_long() const { return key.size() + value.size() > limit; }
  static auto fields(auto& self) { return std::tie(self.operation, self.key, self.value); }
};

struct Entry {
  Term term = 0;
  Command command = {};

  static auto fields(auto& self) { return std::tie(self.term, self.command); }
};

struct RequestVote {
  Term term = 0;
  NodeId candidate = nobody;
  Index last_index = 0;
  Term last_term = 0;

  static auto fields(auto& self) { return std::tie(self.term, self.candidate, self.last_index, self.last_term); }
};

struct AppendEntries {
  Term term = 0;
  NodeId leader = nobody;
  Index previous_index = 0;
  Term previous_term = 0;
  Index commit_index = 0;
  std::vector<Entry> entries = {};

  static auto fields(auto& self) {
    return std::tie(self.term, self.leader, self.previous_index, self.previous_term, self.commit_index, self.entries);
  }
};

using Request = std::variant<Command, RequestVote, AppendEntries>;

struct Reply {
  bool accepted = false;   ///< A command that is not accepted has had no effect, and never will.
  Term term = 0;           ///< For a node.
  Index next_index = 0;    ///< For a leader: the entry to send next.
  NodeId leader = nobody;  ///< For a client: the node to try instead.
  std::string value = {};  ///< For a client: the result of a get.

  static auto fields(auto& self) {
    return std::tie(self.accepted, self.term, self.next_index, self.leader, self.value);
  }
};

}  // namespace raft
