#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "sim/net/socket.hpp"

namespace rouse::detail {

/// A simulated UDP socket. It fails in the same ways as a socket of Linux, but a send never has to wait.
class SimUdpSocket final : public SimSocket {
 public:
  SimUdpSocket(SimNetwork& network, SimProcess& owner) : SimSocket(network, owner) {}
  ~SimUdpSocket() { close(); }

  Raw take_port(const SocketAddress& address, const UdpOptions& settings);

  Raw send_to(Bytes bytes, const NativeAddress* to) noexcept override;
  Raw receive_from(Buffer buffer, int flags, NativeAddress* from) noexcept override;
  Raw set_default_peer(const SocketAddress& address) noexcept override;
  SocketAddress present_local_address() const noexcept override { return narrowed_.value_or(local); }
  Raw check_ready(Direction direction) noexcept override;
  Raw set_option(int level, int name, int value) noexcept override;

  // These calls are for streams.
  CallResult receive(std::span<std::byte>) noexcept override { return -EOPNOTSUPP; }
  Raw send(std::span<const Bytes>) noexcept override { return -EOPNOTSUPP; }
  Raw accept(std::shared_ptr<Descriptor>&) noexcept override { return -EOPNOTSUPP; }
  Raw connect() noexcept override { return -EOPNOTSUPP; }
  Raw shutdown_write() noexcept override { return -EOPNOTSUPP; }

 private:
  struct Packet {
    SocketAddress from;
    SocketAddress to;
    std::string bytes;
  };
  /// The default of Linux's `net.core.rmem_default` and `rmem_max`.
  static constexpr std::size_t usual_buffer_size = 212'992;

  void release() noexcept override;
  /// Finds the host that has the address `to`, and the address that this socket has on the way there.
  Raw find_route(const SocketAddress& to, SimHost*& receiver, SocketAddress& source) const noexcept;
  Raw refuse_multicast() noexcept;
  void transmit(SimHost& receiver, Packet packet);
  /// Runs when the packet is due at `receiver`. This socket, which sent it, may be closed by then.
  void deliver(SimHost& receiver, Packet packet);
  static SimUdpSocket* pick_socket(const PortTable& ports, const Packet& packet);
  void record(const char* what, const SimHost& receiver, const Packet& packet, Clock::time_point due) const noexcept;
  std::shared_ptr<SimUdpSocket> share() { return {shared_from_this(), this}; }

  std::optional<SocketAddress> default_peer_;
  std::optional<SocketAddress> narrowed_;  ///< The local address since the first `connect`.
  std::deque<Packet> arrived_;
  std::size_t buffer_used_ = 0;
  std::size_t buffer_size_ = usual_buffer_size;
};

}  // namespace rouse::detail
