#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <string>
#include <utility>

#include "sim/network.hpp"

namespace rouse::detail {

/// A listener, or one end of a connection. It fails as a socket of Linux does.
class SimSocket final : public Descriptor, public ListLinks<SimSocket>, public std::enable_shared_from_this<SimSocket> {
 public:
  explicit SimSocket(SimNetwork& network) : network_(&network) { network.sockets.push_back(*this); }
  ~SimSocket();

  Result<void> join() override;
  Raw receive(std::span<std::byte> buffer) noexcept override;
  Raw send(std::span<const Bytes> pieces) noexcept override;
  Raw accept(std::shared_ptr<Descriptor>& accepted) noexcept override;
  Raw connect() noexcept override;
  Raw shutdown_write() noexcept override;
  int take_error() noexcept override { return std::exchange(unreported_error_, 0); }
  Raw set_option(int level, int name, int value) noexcept override;
  int native_handle() const noexcept override { return -1; }

  /// These two are for when the simulation ends first. The socket stays alive from the one to the other.
  void leave_network() noexcept;
  void orphan() noexcept;

 private:
  enum class Phase { unconnected, connecting, connected, refused };

  /// What travels to the other end, in order.
  struct Segment {
    enum class Kind { data, end, reset };
    Kind kind;
    std::string bytes = {};
  };

  void release() noexcept override;
  void reach_listener();
  void transmit(Segment segment, bool may_stall = false) noexcept;
  void take_next_segment();
  void suffer_reset() noexcept;
  void reset_if_unread();
  void announce() noexcept { readiness.notify({.readable = true, .writable = true}); }
  /// Mostly all of `most`, and sometimes less.
  std::size_t some_of(std::size_t most) noexcept;

  SimNetwork* network_;  ///< Null once the simulation has ended.
  std::shared_ptr<SimSocket> until_orphaned_;
  Phase phase_ = Phase::unconnected;
  std::deque<std::shared_ptr<SimSocket>> unaccepted_;

  /// The two ends hold each other until both are closed, and segments on their way hold their receiver.
  std::shared_ptr<SimSocket> other_;
  std::deque<Segment> on_the_way_;
  Clock::time_point last_arrival_;
  std::string arrived_;
  std::size_t unread_ = 0;  ///< Arrived, or on the way here.

  int unreported_error_ = 0;
  bool is_closed_ = false;
  bool is_reset_ = false;
  bool has_sent_end_ = false;
  bool has_received_end_ = false;
};

}  // namespace rouse::detail
