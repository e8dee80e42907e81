// One node of a key-value store that is replicated with Raft (Ongaro and Ousterhout, 2014). There are no snapshots, the
// set of nodes is fixed, and whoever can reach a node is trusted.
#pragma once

#include <string>
#include <vector>

#include <rouse/coro/task.hpp>

#include "messages.hpp"

namespace raft {

/// The mistakes that the simulated test must find. Each changes the one line that names it.
enum class Bug { none, reply_before_sync, vote_not_stored, commit_by_counting, stale_read };

struct NodeOptions {
  std::vector<std::string> addresses;  ///< Of at least three nodes, and the same on each.
  NodeId id = 0;
  std::string log_path;
  Bug bug = Bug::none;
};

/// Serves until SIGTERM or SIGINT. Throws `std::system_error` if the disk fails, and may then be started again.
rouse::Task<> run_node(NodeOptions options);

}  // namespace raft
