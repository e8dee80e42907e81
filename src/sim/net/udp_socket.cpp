#include "sim/net/udp_socket.hpp"

#include <algorithm>
#include <cerrno>
#include <new>
#include <utility>
#include <vector>

#include "io/native_address.hpp"
#include "sim/simulation.hpp"

namespace rouse::detail {
namespace {

constexpr std::size_t largest_ipv4_datagram = 65'507;
constexpr std::size_t largest_ipv6_datagram = 65'527;
/// Linux charges a receive buffer about this much for each datagram, besides its bytes.
constexpr std::size_t overhead_of_a_datagram = 768;
constexpr std::size_t smallest_receive_buffer = 2304;

}  // namespace

Raw SimUdpSocket::take_port(const SocketAddress& address, const UdpOptions& settings) {
  return stack_.udp_ports.bind({this, settings.reuse_port, false}, address);
}

void SimUdpSocket::release() noexcept {
  if (network_) stack_.udp_ports.unbind(*this);
  arrived_.clear();
}

Raw SimUdpSocket::set_option(int level, int name, int value) noexcept {
  if (level == SOL_SOCKET && name == SO_RCVBUF)
    buffer_size_ = std::max(2 * std::min(static_cast<std::size_t>(value), usual_buffer_size), smallest_receive_buffer);
  return 0;
}

Raw SimUdpSocket::find_route(const SocketAddress& to, SimHost*& receiver, SocketAddress& source) const noexcept {
  source = present_local_address();
  if (to.is_ipv6() && !local.is_ipv6()) return -EAFNOSUPPORT;
  receiver = network_->route(host, to);
  if (receiver == nullptr) return -ENETUNREACH;
  if (!is_wildcard(source)) {
    if (source.is_ipv6() != to.is_ipv6()) return -ENETUNREACH;
    return receiver != &host && is_loopback(source) ? -EINVAL : 0;
  }
  // What a host sends to one of its own addresses comes from that address.
  const SocketAddress within_host = is_loopback(to) ? loopback_address(to.is_ipv6()) : to;
  source = (receiver == &host ? within_host : address_of(host, to.is_ipv6())).with_port(local.port());
  return 0;
}

Raw SimUdpSocket::set_default_peer(const SocketAddress& address) noexcept {
  if (network_ == nullptr) return -ENETDOWN;
  if (is_multicast_or_broadcast(address)) return refuse_multicast();
  if (!is_wildcard(local) && local.is_ipv6() != address.is_ipv6()) return -EAFNOSUPPORT;
  SimHost* receiver = nullptr;
  SocketAddress source;
  if (const Raw routed = find_route(destination_for(address), receiver, source); routed < 0) return routed;
  default_peer_ = destination_for(address);
  narrowed_ = source;
  return 0;
}

// A call on a descriptor cannot throw, so the error goes the way of an exception that nobody awaits.
Raw SimUdpSocket::refuse_multicast() noexcept {
  try {
    refuse_in_simulation("a datagram to a multicast or broadcast address");
  } catch (...) {
    process.report({.exception = std::current_exception(), .task_name = {}, .spawned_at = {}});
  }
  return -ENETUNREACH;
}

Raw SimUdpSocket::send_to(Bytes bytes, const NativeAddress* to) noexcept {
  const std::optional<SocketAddress> destination = to ? destination_for(to->to_portable()) : default_peer_;
  if (!destination) return -EDESTADDRREQ;
  if (is_multicast_or_broadcast(*destination)) return refuse_multicast();
  SimHost* receiver = nullptr;
  SocketAddress source;
  if (const Raw routed = find_route(*destination, receiver, source); routed < 0) return routed;
  if (destination->port() == 0) return -EINVAL;
  if (bytes.size() > (destination->is_ipv6() ? largest_ipv6_datagram : largest_ipv4_datagram)) return -EMSGSIZE;
  if (unreported_error_ != 0) return -take_error();
  host.simulation.recorder.observe(std::span(bytes.data(), bytes.size()));
  host.note_output();
  try {
    Packet packet{source, *destination, std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size())};
    if (network_->strikes(&LinkOptions::duplication, host, *receiver)) transmit(*receiver, packet);
    transmit(*receiver, std::move(packet));
  } catch (const std::bad_alloc&) {
    return -ENOMEM;
  }
  return static_cast<Raw>(bytes.size());
}

void SimUdpSocket::record(const char* what, const SimHost& receiver, const Packet& packet,
                          Clock::time_point due) const noexcept {
  host.simulation.recorder.message(
      {what, host, receiver, packet.from.port(), packet.to.port(), packet.bytes.size(), due});
}

void SimUdpSocket::transmit(SimHost& receiver, Packet packet) {
  if (network_->is_cut(host, receiver) || network_->strikes(&LinkOptions::loss, host, receiver))
    return record("UDP datagram lost", receiver, packet, network_->events.now());
  const Clock::time_point due = network_->datagram_arrival(host, receiver);
  record("UDP datagram", receiver, packet, due);
  network_->events.post(due, [self = share(), &receiver, packet = std::move(packet)]() mutable {
    self->deliver(receiver, std::move(packet));
  });
}

// As in Linux, the closest match wins, and among equals one sender always reaches the same socket.
SimUdpSocket* SimUdpSocket::pick_socket(const PortTable& ports, const Packet& packet) {
  const auto closeness = [&](const Descriptor* each) {
    const auto& socket = static_cast<const SimUdpSocket&>(*each);
    if (socket.default_peer_) return socket.default_peer_ == packet.from && socket.narrowed_ == packet.to ? 3 : 0;
    return is_wildcard(socket.local) ? 1 : 2;
  };
  std::vector<Descriptor*> takers = ports.takers_of(packet.to);
  int closest = 1;
  for (const Descriptor* each : takers) closest = std::max(closest, closeness(each));
  std::erase_if(takers, [&](const Descriptor* each) { return closeness(each) < closest; });
  if (takers.empty()) return nullptr;
  const std::size_t flow = packet.from.port() + std::size_t{host_index_of(packet.from).value_or(0)};
  return static_cast<SimUdpSocket*>(takers[flow % takers.size()]);
}

void SimUdpSocket::deliver(SimHost& receiver, Packet packet) {
  const Clock::time_point now = network_->events.now();
  if (!network_->reaches(host, receiver)) return record("UDP datagram lost", receiver, packet, now);
  if (SimUdpSocket* socket = pick_socket(network_->stack_of(receiver).udp_ports, packet)) {
    if (socket->buffer_used_ >= socket->buffer_size_)
      return record("UDP datagram dropped by a full buffer", receiver, packet, now);
    socket->buffer_used_ += socket->arrived_.emplace_back(std::move(packet)).bytes.size() + overhead_of_a_datagram;
    return socket->share()->notify_ready();
  }
  // The receiver answers by ICMP, which only a connected socket hears of.
  record("UDP datagram refused", receiver, packet, now);
  if (!network_->reaches(receiver, host) || network_->strikes(&LinkOptions::loss, receiver, host)) return;
  network_->events.post(network_->arrival(receiver, host, now), [self = share(), to = packet.to] {
    if (self->default_peer_ != to) return;
    self->unreported_error_ = ECONNREFUSED;
    self->notify_ready();
  });
}

Raw SimUdpSocket::receive_from(Buffer buffer, int flags, NativeAddress* from) noexcept {
  if (unreported_error_ != 0) return -take_error();
  if (arrived_.empty()) return -EAGAIN;
  const Packet& first = arrived_.front();
  const std::size_t size = first.bytes.size();
  first.bytes.copy(reinterpret_cast<char*>(buffer.data()), buffer.size());
  if (from != nullptr) *from = NativeAddress(first.from);
  if ((flags & MSG_PEEK) == 0) {
    buffer_used_ -= size + overhead_of_a_datagram;
    arrived_.pop_front();
  }
  return static_cast<Raw>(size);
}

Raw SimUdpSocket::check_ready(Direction direction) noexcept {
  return direction == Direction::out || !arrived_.empty() || unreported_error_ != 0 ? 0 : -EAGAIN;
}

}  // namespace rouse::detail
