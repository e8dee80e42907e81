#pragma once

#include <memory>
#include <utility>

#include "sim/net/network.hpp"

namespace rouse::detail {

/// What simulated TCP and UDP sockets share: an owner, and a life that may be longer than the simulation's.
class SimSocket : public Descriptor, public ListLinks<SimSocket>, public std::enable_shared_from_this<SimSocket> {
 public:
  Result<void> ensure_registered() final;
  int take_error() noexcept final { return std::exchange(unreported_error_, 0); }
  int native_handle() const noexcept final { return -1; }

  /// The host has lost power, so the socket must send nothing more, not even when it is closed.
  virtual void fall_silent() noexcept {}
  /// The peer may have become unreachable.
  virtual void watch_peer() noexcept {}
  virtual void reset_if_connected_to(const SimHost&) noexcept {}

  /// A simulation that ends before the socket calls `leave_network` and then `orphan`. The socket keeps itself alive
  /// between the two calls.
  void leave_network() noexcept;
  virtual void orphan() noexcept;

  // These two dangle once the simulation has ended.
  SimProcess& process;
  SimHost& host;

 protected:
  SimSocket(SimNetwork& network, SimProcess& owner);
  ~SimSocket();

  void notify_ready() noexcept { readiness.notify({.readable = true, .writable = true}); }

  SimNetwork* network_;  ///< Null once the simulation has ended.
  NetworkStack& stack_;
  int unreported_error_ = 0;

 private:
  std::shared_ptr<SimSocket> until_orphaned_;
};

}  // namespace rouse::detail
