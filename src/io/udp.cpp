#include <rouse/io/udp.hpp>

#include <algorithm>
#include <optional>

#include "io/endpoint.hpp"
#include "io/native_address.hpp"
#include "io/system_descriptor.hpp"

namespace rouse {
namespace detail {
namespace {

Task<Result<std::size_t>> send_datagram(std::shared_ptr<Descriptor> socket, Bytes bytes,
                                        std::optional<SocketAddress> to) {
  const NativeAddress native(to.value_or(SocketAddress()));
  Attempt sending(socket, Direction::out, [&] {
    return or_errno(sendto(socket->native_handle(), bytes.data(), bytes.size(), 0, to ? native.get() : nullptr,
                           to ? native.size : 0));
  });
  co_return co_await sending;
}

Task<Result<Datagram>> receive_datagram(std::shared_ptr<Descriptor> socket, Buffer buffer) {
  NativeAddress from;
  Attempt receiving(socket, Direction::in, [&] {
    return or_errno(recvfrom(socket->native_handle(), buffer.data(), buffer.size(), MSG_TRUNC, from.get(), &from.size));
  });
  const Result<std::size_t> size = co_await receiving;
  if (!size) co_return size.error();
  co_return Datagram{std::min(*size, buffer.size()), from.to_portable(), *size > buffer.size()};
}

Task<Result<std::size_t>> receive_whole_datagram(std::shared_ptr<Descriptor> socket, Buffer buffer) {
  const Result<Datagram> datagram = co_await receive_datagram(std::move(socket), buffer);
  if (!datagram) co_return datagram.error();
  if (datagram->truncated) co_return std::errc::message_size;
  co_return datagram->size;
}

}  // namespace
}  // namespace detail

Result<UdpSocket> UdpSocket::bind(const Endpoint& endpoint, const UdpOptions& options) {
  detail::refuse_in_simulation("UDP");
  const auto socket = detail::bind_first(endpoint, [&](const SocketAddress& address) {
    return detail::SystemDescriptor::bind_socket(address, SOCK_DGRAM, options.reuse_port, false);
  });
  if (!socket) return socket.error();
  if (options.broadcast && (*socket)->set_option(SOL_SOCKET, SO_BROADCAST, 1) < 0) return detail::last_error();
  return UdpSocket(*socket);
}

Task<Result<std::size_t>> UdpSocket::send_to(Bytes bytes, SocketAddress to) const {
  return detail::send_datagram(descriptor(), bytes, to);
}

Task<Result<Datagram>> UdpSocket::recv_from(Buffer buffer) const {
  return detail::receive_datagram(descriptor(), buffer);
}

Result<void> UdpSocket::connect(const SocketAddress& peer) const {
  const detail::NativeAddress to(peer);
  return descriptor()->use([&] { return detail::or_errno(::connect(native_handle(), to.get(), to.size)); });
}

Task<Result<std::size_t>> UdpSocket::send(Bytes bytes) const {
  return detail::send_datagram(descriptor(), bytes, std::nullopt);
}

Task<Result<std::size_t>> UdpSocket::recv(Buffer buffer) const {
  return detail::receive_whole_datagram(descriptor(), buffer);
}

// The local address changes when a socket that is bound to every interface connects, so each call asks the kernel.
SocketAddress UdpSocket::local_address() const {
  SocketAddress address = descriptor()->local;
  static_cast<void>(descriptor()->use([&] {
    address = detail::socket_address(native_handle(), getsockname).value_or(address);
    return 0;
  }));
  return address;
}

}  // namespace rouse
