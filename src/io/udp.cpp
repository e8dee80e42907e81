#include <rouse/io/udp.hpp>

#include "io/datagram.hpp"
#include "io/endpoint.hpp"
#include "io/system_descriptor.hpp"

namespace rouse {

Result<UdpSocket> UdpSocket::bind(const Endpoint& endpoint, const UdpOptions& options) {
  return bind_with(endpoint, options, {});
}

Result<UdpSocket> UdpSocket::bind_with(const Endpoint& endpoint, const UdpOptions& options, const SocketSetup& setup) {
  const auto bind_to = [&](const SocketAddress& address) {
    return detail::current_network().bind_udp(address, options, setup);
  };
  return detail::bind_first(endpoint, bind_to).transform([](std::shared_ptr<detail::Descriptor> socket) {
    return UdpSocket(std::move(socket));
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
  return socket.try_once(detail::Direction::out, [&] { return socket.send_to(bytes, &native); });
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
  return descriptor()->use([&] { return descriptor()->set_default_peer(peer); });
}

SocketAddress UdpSocket::local_address() const {
  SocketAddress address = descriptor()->local;
  static_cast<void>(descriptor()->use([&] {
    address = descriptor()->present_local_address();
    return 0;
  }));
  return address;
}

}  // namespace rouse
