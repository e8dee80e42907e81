#include <rouse/io/tcp.hpp>

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <type_traits>

#include "io/accept.hpp"
#include "io/endpoint.hpp"
#include "io/happy_eyeballs.hpp"
#include "io/socket.hpp"
#include "io/system_descriptor.hpp"

namespace rouse {
namespace {

static_assert(std::is_trivially_copyable_v<ConnectOptions>);

struct ConnectSettings {
  ConnectOptions options;
  SocketSetup setup;
};

Result<void> prepare_to_connect(detail::Descriptor& socket, const SocketAddress& peer,
                                const ConnectSettings& settings) {
  const auto set_up = [&] { return detail::set_up_socket(socket, peer, settings.options, settings.setup); };
  const std::optional<SocketAddress>& local = settings.options.local_address;
  if (!local) return set_up();
  if (local->is_ipv6() != peer.is_ipv6()) return std::errc::address_family_not_supported;
  // A port that bind(2) picks serves one connection, whereas one that connect(2) picks serves one for each peer. A port
  // that the user picks must be shared by the attempts of a race, and with old connections in the TIME_WAIT state.
  const Result<void> shared = local->port() == 0 ? detail::set_option(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1)
                                                 : detail::set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  return shared.and_then(set_up).and_then([&] { return socket.use([&] { return socket.bind(*local); }); });
}

/// `settings` may be null.
Task<Result<TcpStream>> connect_to(SocketAddress address, const ConnectSettings* settings) {
  const Result<std::shared_ptr<detail::Descriptor>> socket = detail::current_network().socket_for(address);
  if (!socket) co_return socket.error();
  TcpStream stream(*socket);
  if (settings != nullptr) {
    if (const Result<void> ready = prepare_to_connect(**socket, address, *settings); !ready) co_return ready.error();
  }
  // The first call never finds the connection made. The attempt's call often does, for a peer on this machine, and then
  // there is no wait.
  if (const detail::Raw begun = (*socket)->connect(); begun < 0 && begun != -EAGAIN) {
    co_return detail::to_error(begun);
  }
  detail::Attempt connecting(*socket, detail::Direction::out, [&] { return (*socket)->connect(); });
  const Result<std::size_t> connected = co_await connecting;
  if (!connected) co_return connected.error();
  co_return std::move(stream);
}

Task<Result<TcpStream>> connect_to_any(Endpoint endpoint, std::optional<ConnectSettings> settings) {
  const Result<std::vector<SocketAddress>> addresses = co_await resolve(std::move(endpoint));
  if (!addresses) co_return addresses.error();
  const auto connect = [&](const SocketAddress& to) { return connect_to(to, settings ? &*settings : nullptr); };
  if (addresses->size() == 1) co_return co_await connect(addresses->front());
  detail::HappyEyeballs race(*addresses, connect);
  co_return co_await race;
}

}  // namespace

Task<Result<TcpStream>> TcpStream::connect(Endpoint endpoint) {
  const auto* address = std::get_if<SocketAddress>(&endpoint.place());
  return address ? connect_to(*address, nullptr) : connect_to_any(std::move(endpoint), std::nullopt);
}

Task<Result<TcpStream>> TcpStream::connect_with(Endpoint endpoint, const ConnectOptions& options) {
  return set_up_and_connect(std::move(endpoint), options, {});
}

Task<Result<TcpStream>> TcpStream::set_up_and_connect(Endpoint endpoint, ConnectOptions options, SocketSetup setup) {
  return connect_to_any(std::move(endpoint), ConnectSettings{options, std::move(setup)});
}

Result<TcpStream> TcpStream::adopt(OwnedFd&& fd) {
  return detail::adopt_as<TcpStream>(fd, detail::Family::internet, detail::Role::connection);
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
  return bind_with(endpoint, options, {});
}

Result<TcpListener> TcpListener::bind_with(const Endpoint& endpoint, const ListenOptions& options,
                                           const SocketSetup& setup) {
  const auto listen = [&](const SocketAddress& address) {
    return detail::current_network().listen(address, options, setup);
  };
  return detail::bind_first(endpoint, listen).transform([](std::shared_ptr<detail::Descriptor> socket) {
    socket->is_listener = true;
    return TcpListener(std::move(socket));
  });
}

Result<TcpListener> TcpListener::adopt(OwnedFd&& fd) {
  return detail::adopt_as<TcpListener>(fd, detail::Family::internet, detail::Role::listener);
}

Task<Result<TcpStream>> TcpListener::accept() const { return detail::accept_from<TcpStream>(descriptor()); }

Task<std::optional<Result<TcpStream>>> TcpListener::next() const { return detail::accept_unless_closed(accept()); }

SocketAddress TcpListener::local_address() const { return descriptor()->local; }

}  // namespace rouse
