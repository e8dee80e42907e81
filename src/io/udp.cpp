#include <rouse/io/udp.hpp>

#include "io/datagram.hpp"
#include "io/endpoint.hpp"
#include "io/socket.hpp"
#include "io/system_descriptor.hpp"

namespace rouse {

Result<UdpSocket> UdpSocket::bind_with(const Endpoint& endpoint, const UdpOptions& options, const SocketSetup& setup) {
  using namespace detail;
  refuse_in_simulation("UDP");
  return bind_first(endpoint, [&](const SocketAddress& address) -> Result<UdpSocket> {
    const auto opened = SystemDescriptor::open_for_binding(address, SOCK_DGRAM, options.reuse_port, false);
    if (!opened) return opened.error();
    Descriptor& socket = **opened;
    if (options.broadcast && socket.set_option(SOL_SOCKET, SO_BROADCAST, 1) < 0) return last_error();
    return set_up_socket(socket, address, options, setup)
        .and_then([&] { return socket.use([&] { return socket.bind(address); }); })
        .transform([&] { return UdpSocket(*opened); });
  });
}

Result<UdpSocket> UdpSocket::adopt(OwnedFd&& fd) {
  return detail::adopt_as<UdpSocket>(fd, detail::Family::internet, detail::Role::datagrams);
}

Task<Result<std::size_t>> UdpSocket::send_to(Bytes bytes, SocketAddress to) const {
  return detail::send_datagram(descriptor(), bytes, to);
}

Result<std::size_t> UdpSocket::try_send_to(Bytes bytes, const SocketAddress& to) const {
  detail::Descriptor& socket = *descriptor();
  const detail::NativeAddress native(to);
  return socket.try_once(detail::Direction::out, [&] { return detail::send_datagram_now(socket, bytes, &native); });
}

Task<Result<Datagram>> UdpSocket::recv_from(Buffer buffer) const {
  return detail::receive_datagram_from<Datagram>(descriptor(), buffer, 0);
}

Result<Datagram> UdpSocket::try_recv_from(Buffer buffer) const {
  return detail::try_receive_datagram_from<Datagram>(*descriptor(), buffer);
}

Task<Result<Datagram>> UdpSocket::peek_from(Buffer buffer) const {
  return detail::receive_datagram_from<Datagram>(descriptor(), buffer, MSG_PEEK);
}

Result<void> UdpSocket::connect(const SocketAddress& peer) const {
  const detail::NativeAddress to(peer);
  return descriptor()->use([&] { return detail::or_errno(::connect(native_handle(), to.get(), to.size)); });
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
