#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <string>
#include <utility>

#include "sim/net/network.hpp"

namespace rouse::detail {

/// A simulated listener, or one end of a simulated connection. The socket fails in the same ways as a socket of Linux.
class SimSocket final : public Descriptor, public ListLinks<SimSocket>, public std::enable_shared_from_this<SimSocket> {
 public:
  explicit SimSocket(SimNetwork& network) : network_(&network) { network.sockets.push_back(*this); }
  ~SimSocket();

  Result<void> ensure_registered() override;
  CallResult receive(std::span<std::byte> buffer) noexcept override;
  Raw peek(std::span<std::byte> buffer) noexcept override;
  Raw check_ready(Direction direction) noexcept override;
  Raw send(std::span<const Bytes> pieces) noexcept override;
  Raw accept(std::shared_ptr<Descriptor>& accepted) noexcept override;
  Raw bind(const SocketAddress& address) noexcept override;
  Raw connect() noexcept override;
  Raw shutdown_write() noexcept override;
  int take_error() noexcept override { return std::exchange(unreported_error_, 0); }
  Raw set_option(int level, int name, int value) noexcept override;
  int native_handle() const noexcept override { return -1; }

  /// A simulation that ends before the socket calls `leave_network` and then `orphan`. The socket keeps itself alive
  /// between the two calls.
  void leave_network() noexcept;
  void orphan() noexcept;

 private:
  enum class Phase { unconnected, connecting, connected, refused };

  /// A unit that travels to the other end. Segments arrive in the order in which they were sent.
  struct Segment {
    enum class Kind { data, end, reset };
    Kind kind;
    std::string bytes = {};
  };

  void release() noexcept override;
  void reach_listener();
  void transmit(Segment segment, bool may_stall = false) noexcept;
  void take_next_segment();
  void mark_reset() noexcept;
  void reset_if_unread();
  void notify_ready() noexcept { readiness.notify({.readable = true, .writable = true}); }
  void wake_writers_soon() noexcept;
  /// The length of a read or a write: usually `most`, and sometimes less.
  std::size_t pick_length(std::size_t most) noexcept;

  SimNetwork* network_;  ///< Null once the simulation has ended.
  std::shared_ptr<SimSocket> until_orphaned_;
  Phase phase_ = Phase::unconnected;
  std::deque<std::shared_ptr<SimSocket>> unaccepted_;

  /// The other end of the connection. The two ends keep each other alive until both are closed, and a segment on its
  /// way keeps its receiver alive.
  std::shared_ptr<SimSocket> other_;
  std::deque<Segment> on_the_way_;  ///< The segments that the other end has sent, and that have not arrived here.
  Clock::time_point last_arrival_;
  std::string arrived_;
  std::size_t unread_ = 0;  ///< How many bytes have arrived and are unread, or are on their way here.

  int unreported_error_ = 0;
  bool is_closed_ = false;
  bool is_reset_ = false;
  bool has_sent_end_ = false;
  bool has_received_end_ = false;
};

}  // namespace rouse::detail
