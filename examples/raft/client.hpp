// The calling side of the protocol: nodes call each other, and clients call the leader.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include <rouse/core/result.hpp>
#include <rouse/coro/task.hpp>

#include "messages.hpp"

namespace raft {

/// Calls one node, one request at a time, and connects when it has to.
class Caller {
 public:
  explicit Caller(std::string address);
  Caller(Caller&&) noexcept;
  ~Caller();

  /// A request that could not be sent gives `std::errc::not_connected`. After any other error, it may have arrived.
  ///
  /// Cancel safety: a call that fails or is cancelled closes its connection, so no later call gets its reply.
  rouse::Task<rouse::Result<Reply>> call(const Request& request);

 private:
  struct Connection;

  std::string address_;
  std::unique_ptr<Connection> idle_;
};

class Client {
 public:
  explicit Client(const std::vector<std::string>& addresses);

  /// Looks for the leader until one has run the command, so put a `timeout` around the call. A get gives the value,
  /// which is empty for an unknown key. A write that fails or is cancelled may still take effect, at most once.
  rouse::Task<rouse::Result<std::string>> run(Command command);

  /// The node that ran the latest command. The next command goes there first.
  NodeId leader() const { return leader_; }

 private:
  std::vector<Caller> nodes_;
  NodeId leader_;
};

}  // namespace raft
