// A simulated TCP listener, or one end of a connection. The socket fails in the same ways as a socket of Linux.
//
// `tcp_socket.cpp` has the user's calls, and `tcp_protocol.cpp` has what the kernel does by itself. There are no
// sequence numbers. A segment stays with its sender until it arrives, and whether it gets through is decided at that
// moment. An acknowledgement is no packet: it only needs the way back to be open.
#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "sim/net/socket.hpp"

namespace rouse::detail {

class SimTcpSocket final : public SimSocket {
 public:
  SimTcpSocket(SimNetwork& network, SimProcess& owner) : SimSocket(network, owner) {}
  ~SimTcpSocket() { close(); }

  /// Makes the socket a listener.
  Raw take_port(const SocketAddress& address, const ListenOptions& settings);

  CallResult receive(std::span<std::byte> buffer) noexcept override;
  Raw peek(std::span<std::byte> buffer) noexcept override;
  Raw check_ready(Direction direction) noexcept override;
  Raw send(std::span<const Bytes> pieces) noexcept override;
  Raw accept(std::shared_ptr<Descriptor>& accepted) noexcept override;
  Raw bind(const SocketAddress& address) noexcept override;
  Raw connect() noexcept override;
  Raw shutdown_write() noexcept override;
  Raw set_option(int level, int name, int value) noexcept override;

  void fall_silent() noexcept override;
  void watch_peer() noexcept override;
  void reset_if_connected_to(const SimHost& other_host) noexcept override;
  void orphan() noexcept override;

 private:
  enum class Phase { unconnected, connecting, established, failed };

  /// A unit that travels to the other end. Segments arrive in the order in which they were sent.
  struct Segment {
    /// A probe stands for a retransmission of what has arrived but was not acknowledged, or for a keep-alive or
    /// zero-window probe. It has no effect but to need an answer.
    enum class Kind { data, end, reset, probe };
    Kind kind;
    std::string bytes = {};
    Clock::time_point due = {};
  };

  /// The options that an accepted connection inherits. The defaults are Linux's.
  struct Timeouts {
    bool keeps_alive = false;
    KeepAlive keep_alive{.idle = std::chrono::hours(2), .interval = std::chrono::seconds(75), .probes = 9};
    std::chrono::milliseconds user_timeout{0};  ///< `TCP_USER_TIMEOUT`.
  };

  void release() noexcept override;
  Raw begin_connecting();
  /// The length of a read or a write: usually `most`, and sometimes less.
  std::size_t pick_length(std::size_t most) noexcept;
  /// Tells the check for determinism what a write offers, of which the socket takes the first `taken` bytes.
  void observe_write(std::string_view offered, std::size_t taken);
  std::shared_ptr<SimTcpSocket> share() { return {shared_from_this(), this}; }

  /// Has the event queue call `action` at `time`, and keeps the socket alive until then.
  void post(Clock::time_point time, void (SimTcpSocket::*action)()) noexcept;
  void record(const char* what, std::size_t size, Clock::time_point due) const noexcept;
  /// Picks the time at which a segment that is sent now arrives. With `may_stall`, the time may be very late.
  Clock::time_point pick_arrival(bool may_stall) noexcept;
  bool has_round_trip() const noexcept;
  /// How long the socket goes on retransmitting before it times out.
  Clock::duration retry_limit() const noexcept;
  /// The time of the next retransmission. The intervals double, from `first`.
  Clock::time_point back_off(Clock::duration first) noexcept;

  void send_connection_request() noexcept;
  void reach_listener();
  void establish(SimTcpSocket& listener);
  void fail_to_connect(int error) noexcept;

  void transmit(Segment segment, bool may_stall = false) noexcept;
  void probe() noexcept;
  void deliver_due_segments();
  void retransmit_later() noexcept;
  void take(const Segment& segment);
  void reset_if_unread() noexcept;
  /// Ends the connection at this end, and keeps the error for the user.
  void mark_broken(int error) noexcept;
  /// As `mark_broken`, and sends nothing more.
  void abort(int error) noexcept;
  /// Drops the segments of a broken connection, apart from the first `kept`.
  void drop_outgoing(std::size_t kept = 0) noexcept;
  void time_out_if_window_stayed_full() noexcept;
  bool wants_keep_alive() const noexcept { return timeouts_.keeps_alive && other_ && !is_broken_ && !is_closed_; }
  void send_keep_alive();

  Phase phase_ = Phase::unconnected;
  Timeouts timeouts_;
  std::deque<std::shared_ptr<SimTcpSocket>> unaccepted_;
  std::size_t backlog_ = 0;

  SimHost* peer_host_ = nullptr;
  /// The other end of the connection. The two ends keep each other alive until both are closed.
  std::shared_ptr<SimTcpSocket> other_;
  std::deque<Segment> outgoing_;  ///< The segments that have not arrived at the other end. The first has an event.
  Clock::duration backed_off_{};  ///< How long the first segment, or the connection request, has been retransmitted.
  std::string arrived_;
  std::size_t already_read_ = 0;  ///< How many bytes at the front of `arrived_` were read. It is never all of them.
  std::size_t unread_ = 0;        ///< How many bytes have arrived and are unread, or are on their way here.

  Clock::time_point full_window_deadline_;  ///< When `TCP_USER_TIMEOUT` gives up on a peer that reads nothing.
  Clock::time_point last_heard_;
  std::optional<Clock::time_point> next_keep_alive_;
  int unanswered_keep_alives_ = 0;

  bool is_closed_ = false;
  bool is_broken_ = false;   ///< The connection was reset or has timed out, or this end's host has crashed.
  bool owes_reset_ = false;  ///< A reset is on its way in answer to a segment, which stays unacknowledged until then.
  bool has_sent_end_ = false;
  bool has_received_end_ = false;
  bool has_random_bytes_ = false;  ///< The check for determinism gets only the sizes of what is sent.
  std::string latest_sent_;        ///< The last few bytes that were sent. Only the check for determinism keeps them.
};

}  // namespace rouse::detail
