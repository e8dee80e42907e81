#include <rouse/io/tcp.hpp>

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <limits>

#include "io/accept.hpp"
#include "io/endpoint.hpp"

namespace rouse {
namespace {

Result<void> set_option(detail::Descriptor& socket, int level, int name, std::int64_t value) {
  const auto clamped = static_cast<int>(std::clamp<std::int64_t>(value, -1, std::numeric_limits<int>::max()));
  return socket.use([&] { return socket.set_option(level, name, clamped); });
}

Task<Result<TcpStream>> connect_to(SocketAddress address) {
  const Result<std::shared_ptr<detail::Descriptor>> socket = detail::current_network().socket_for(address);
  if (!socket) co_return socket.error();
  TcpStream stream(*socket);
  // The first call never finds the connection made. The attempt's call often does, for a peer on this machine, and then
  // there is no wait.
  if (const detail::Raw begun = (*socket)->connect(); begun < 0 && begun != -EAGAIN) {
    co_return detail::to_result(begun).error();
  }
  detail::Attempt connecting(*socket, detail::Direction::out, [&] { return (*socket)->connect(); });
  const Result<std::size_t> connected = co_await connecting;
  if (!connected) co_return connected.error();
  co_return std::move(stream);
}

Task<Result<TcpStream>> connect_to_any(Endpoint endpoint) {
  const Result<std::vector<SocketAddress>> addresses = co_await resolve(std::move(endpoint));
  if (!addresses) co_return addresses.error();
  std::error_code failure;
  for (const SocketAddress& address : *addresses) {
    Result<TcpStream> stream = co_await connect_to(address);
    if (stream) co_return std::move(stream);
    if (!failure || detail::lacks_address_family(failure)) failure = stream.error();
  }
  co_return failure;
}

}  // namespace

Task<Result<TcpStream>> TcpStream::connect(Endpoint endpoint) {
  const auto* address = std::get_if<SocketAddress>(&endpoint.place());
  return address ? connect_to(*address) : connect_to_any(std::move(endpoint));
}

SocketAddress TcpStream::local_address() const {
  descriptor()->find_local_address();
  return descriptor()->local;
}

SocketAddress TcpStream::peer_address() const { return descriptor()->peer; }

Result<void> TcpStream::set_no_delay(bool on) const {
  return set_option(*descriptor(), IPPROTO_TCP, TCP_NODELAY, on ? 1 : 0);
}

Result<void> TcpStream::set_keep_alive(bool on) const {
  return set_option(*descriptor(), SOL_SOCKET, SO_KEEPALIVE, on ? 1 : 0);
}

Result<void> TcpStream::set_keep_alive(const KeepAlive& timing) const {
  return set_option(*descriptor(), IPPROTO_TCP, TCP_KEEPIDLE, timing.idle.count())
      .and_then([&] { return set_option(*descriptor(), IPPROTO_TCP, TCP_KEEPINTVL, timing.interval.count()); })
      .and_then([&] { return set_option(*descriptor(), IPPROTO_TCP, TCP_KEEPCNT, timing.probes); })
      .and_then([&] { return set_keep_alive(true); });
}

Result<TcpListener> TcpListener::bind(const Endpoint& endpoint, const ListenOptions& options) {
  const auto listen = [&](const SocketAddress& address) { return detail::current_network().listen(address, options); };
  return detail::bind_first(endpoint, listen).transform([](std::shared_ptr<detail::Descriptor> socket) {
    socket->is_listener = true;
    return TcpListener(std::move(socket));
  });
}

Task<Result<TcpStream>> TcpListener::accept() const { return detail::accept_from<TcpStream>(descriptor()); }

SocketAddress TcpListener::local_address() const { return descriptor()->local; }

}  // namespace rouse
