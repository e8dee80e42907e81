#include "io/datagram.hpp"

#include "io/socket.hpp"

namespace rouse {
namespace detail {
namespace {

Raw receive_whole_datagram(Descriptor& socket, Buffer buffer) noexcept {
  const Raw length = socket.receive_from(buffer, 0, nullptr);
  return length > std::ssize(buffer) ? -EMSGSIZE : length;
}

Raw peek_at_datagram(Descriptor& socket, Buffer buffer) noexcept {
  return std::min<Raw>(socket.receive_from(buffer, MSG_PEEK, nullptr), std::ssize(buffer));
}

Task<Result<std::size_t>> receive_with(Raw (*call)(Descriptor&, Buffer), std::shared_ptr<Descriptor> socket,
                                       Buffer buffer) {
  Attempt receiving(socket, Direction::in, [&] { return call(*socket, buffer); });
  co_return co_await receiving;
}

}  // namespace

Task<Result<std::size_t>> send_datagram(std::shared_ptr<Descriptor> socket, Bytes bytes,
                                        std::optional<SocketAddress> to) {
  const NativeAddress native(to.value_or(SocketAddress()));
  Attempt sending(socket, Direction::out, [&] { return socket->send_to(bytes, to ? &native : nullptr); });
  co_return co_await sending;
}

}  // namespace detail

Task<Result<std::size_t>> DatagramSocket::send(Bytes bytes) const {
  return detail::send_datagram(descriptor(), bytes, std::nullopt);
}

Result<std::size_t> DatagramSocket::try_send(Bytes bytes) const {
  detail::Descriptor& socket = *descriptor();
  return socket.try_once(detail::Direction::out, [&] { return socket.send_to(bytes, nullptr); });
}

Task<Result<std::size_t>> DatagramSocket::recv(Buffer buffer) const {
  return detail::receive_with(detail::receive_whole_datagram, descriptor(), buffer);
}

Result<std::size_t> DatagramSocket::try_recv(Buffer buffer) const {
  detail::Descriptor& socket = *descriptor();
  return socket.try_once(detail::Direction::in, [&] { return detail::receive_whole_datagram(socket, buffer); });
}

Task<Result<std::size_t>> DatagramSocket::peek(Buffer buffer) const {
  return detail::receive_with(detail::peek_at_datagram, descriptor(), buffer);
}

Task<Result<void>> DatagramSocket::readable() const { return detail::until_ready(descriptor(), detail::Direction::in); }

Task<Result<void>> DatagramSocket::writable() const {
  return detail::until_ready(descriptor(), detail::Direction::out);
}

}  // namespace rouse
