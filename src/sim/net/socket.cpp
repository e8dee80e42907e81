#include "sim/net/socket.hpp"

#include <rouse/detail/thread/thread_context.hpp>

#include "sim/simulation.hpp"

namespace rouse::detail {

SimSocket::SimSocket(SimNetwork& network, SimProcess& owner)
    : process(owner), host(owner.host), network_(&network), stack_(network.stack_of(host)) {
  stack_.sockets.push_back(*this);
}

SimSocket::~SimSocket() {
  if (network_) stack_.sockets.remove(*this);
}

Result<void> SimSocket::ensure_registered() {
  if (network_ == nullptr) return Errc::runtime_gone;
  if (thread_context().services.network != network_)
    throw_usage_error("a simulated socket was used outside its simulation");
  if (const SimHost& caller = SimProcess::current().host; &caller != &host) {
    throw UsageError("a socket of the host " + host.name + " was used on the host " + caller.name +
                     ": use it in a task from its host's spawner()");
  }
  return {};
}

void SimSocket::leave_network() noexcept {
  network_ = nullptr;
  until_orphaned_ = shared_from_this();
}

void SimSocket::orphan() noexcept {
  const std::shared_ptr<SimSocket> self = std::move(until_orphaned_);
  readiness.fail(Errc::runtime_gone);
}

}  // namespace rouse::detail
