#include "io/happy_eyeballs.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <rouse/core/budget.hpp>

namespace rouse::detail {

// The families take turns, beginning with that of the first address, so a family that is broken costs one delay only.
HappyEyeballs::HappyEyeballs(std::span<const SocketAddress> addresses, Connect connect) : connect_(std::move(connect)) {
  std::array<std::vector<SocketAddress>, 2> families;
  for (const SocketAddress& address : addresses) {
    families[address.is_ipv6() == addresses.front().is_ipv6() ? 0 : 1].push_back(address);
  }
  for (std::size_t turn = 0; candidates_.size() < addresses.size(); ++turn) {
    for (const std::vector<SocketAddress>& family : families) {
      if (turn < family.size()) candidates_.push_back({family[turn]});
    }
  }
}

// The attempts are closed in the order of their start. A vector's own order depends on the standard library.
HappyEyeballs::~HappyEyeballs() {
  for (Candidate& candidate : candidates_) candidate.attempt = {};
}

Poll<Result<TcpStream>> HappyEyeballs::poll(Context& cx) {
  // The attempts that are under way come first, so that none is started after another has succeeded.
  for (std::size_t index = 0; index < candidates_.size(); ++index) {
    Candidate& candidate = candidates_[index];
    if (candidate.failure) continue;
    const BranchBudget budget(cx);
    if (index == started_) {
      if (!is_next_due(cx)) return pending;
      candidate.attempt = connect_(candidate.address);
      ++started_;
      delay_ = sleep_until(Clock::now() + connection_attempt_delay);
    }
    Poll<Result<TcpStream>> outcome = candidate.attempt.poll(cx);
    if (outcome.is_pending()) continue;
    Result<TcpStream> stream = outcome.take();
    if (stream) return stream;
    candidate.failure = stream.error();
    ++failed_;
    ++due_;
  }
  if (failed_ < candidates_.size()) return pending;
  return Result<TcpStream>(most_telling_failure());
}

bool HappyEyeballs::is_next_due(Context& cx) {
  if (due_ == 0) return delay_.poll(cx).is_ready();
  --due_;
  return true;
}

// A machine without IPv6 fails at once on every IPv6 address, which says nothing about the host.
std::error_code HappyEyeballs::most_telling_failure() const {
  const auto weight = [](const Candidate& candidate) {
    if (candidate.failure == std::errc::address_family_not_supported) return 0;
    if (candidate.failure == std::errc::address_not_available) return 1;
    return candidate.failure == std::errc::network_unreachable ? 2 : 3;
  };
  return std::ranges::max_element(candidates_, {}, weight)->failure;
}

void HappyEyeballs::describe(Inspector& inspector) const {
  for (const Candidate& candidate : std::span(candidates_).first(started_)) {
    if (candidate.failure) continue;
    inspector.enter_branch();
    candidate.attempt.describe(inspector);
    inspector.leave_branch();
  }
}

}  // namespace rouse::detail
