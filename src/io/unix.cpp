#include <rouse/io/unix.hpp>

#include <sys/socket.h>

#include <array>
#include <chrono>

#include <rouse/core/poll_fn.hpp>

#include "io/accept.hpp"
#include "io/datagram.hpp"
#include "io/system_descriptor.hpp"

namespace rouse {
namespace {

/// epoll does not tell an unconnected socket when a full backlog or a full receiver has room again, so `connect` and
/// `send_to` try again after this time.
constexpr std::chrono::milliseconds pause_at_full_peer{1};

/// Calls `bind` or `connect` with the address that `path` stands for.
Result<void> call_with_path(int (*call)(int, const sockaddr*, socklen_t), detail::Descriptor& socket,
                            std::string_view path) {
  return detail::NativeAddress::of_path(path).and_then([&](const detail::NativeAddress& address) {
    return socket.use([&] { return detail::or_errno(call(socket.native_handle(), address.get(), address.size)); });
  });
}

Result<std::shared_ptr<detail::SystemDescriptor>> open_unix_socket(int type) {
  detail::refuse_in_simulation("a Unix-domain socket");
  return detail::SystemDescriptor::open_socket(AF_UNIX, type);
}

template <class Socket>
Result<std::pair<Socket, Socket>> open_unix_pair(int type) {
  detail::refuse_in_simulation("a Unix-domain socket");
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) < 0) return detail::last_error();
  OwnedFd first(ends[0]);
  OwnedFd second(ends[1]);
  return std::pair(Socket(detail::SystemDescriptor::own_socket(std::move(first), AF_UNIX, type)),
                   Socket(detail::SystemDescriptor::own_socket(std::move(second), AF_UNIX, type)));
}

// `EAGAIN` here is about one receiver, so it must not mark the socket as not ready. Nor may the caller wait for an
// event: the kernel frees the datagram that it could not queue, which is itself an event, and the wait would spin.
Result<std::size_t> try_send_to_path(detail::Descriptor& socket, Bytes bytes, std::string_view path) {
  const Result<detail::NativeAddress> to = detail::NativeAddress::of_path(path);
  if (!to) return to.error();
  bool is_full = false;
  const Result<std::size_t> sent = socket.try_once(detail::Direction::out, [&] {
    const detail::Raw result = socket.send_to(bytes, &*to);
    is_full = result == -EAGAIN;
    return is_full ? 0 : result;
  });
  return is_full ? detail::to_result(-EAGAIN) : sent;
}

Task<Result<std::size_t>> send_to_path(std::shared_ptr<detail::Descriptor> socket, Bytes bytes, std::string path) {
  for (;;) {
    co_await poll_fn([](Context& cx) { return cx.spend_budget() ? Poll<>(ready) : pending; });
    const Result<std::size_t> sent = try_send_to_path(*socket, bytes, path);
    if (sent.error() != std::errc::operation_would_block) co_return sent;
    co_await sleep(pause_at_full_peer);
  }
}

}  // namespace

Task<Result<UnixStream>> UnixStream::connect(std::string path) {
  const auto socket = open_unix_socket(SOCK_STREAM);
  if (!socket) co_return socket.error();
  for (;;) {
    const Result<void> connected = call_with_path(::connect, **socket, path);
    if (connected) co_return UnixStream(*socket);
    if (connected.error() != std::errc::resource_unavailable_try_again) co_return connected.error();
    co_await sleep(pause_at_full_peer);
  }
}

Result<std::pair<UnixStream, UnixStream>> UnixStream::pair() { return open_unix_pair<UnixStream>(SOCK_STREAM); }

Result<UnixStream> UnixStream::adopt(OwnedFd&& fd) {
  return detail::adopt_as<UnixStream>(fd, detail::Family::local, detail::Role::connection);
}

Result<PeerCredentials> UnixStream::peer_cred() const {
  ucred peer{};
  socklen_t size = sizeof peer;
  return descriptor()
      ->use([&] { return detail::or_errno(getsockopt(native_handle(), SOL_SOCKET, SO_PEERCRED, &peer, &size)); })
      .transform([&] { return PeerCredentials{peer.pid, peer.uid, peer.gid}; });
}

Result<UnixListener> UnixListener::bind(std::string_view path, int backlog) {
  const auto socket = open_unix_socket(SOCK_STREAM);
  if (!socket) return socket.error();
  if (const Result<void> bound = call_with_path(::bind, **socket, path); !bound) return bound.error();
  if (::listen((*socket)->native_handle(), backlog) < 0) return detail::last_error();
  (*socket)->is_listener = true;
  return UnixListener(*socket);
}

Result<UnixListener> UnixListener::adopt(OwnedFd&& fd) {
  return detail::adopt_as<UnixListener>(fd, detail::Family::local, detail::Role::listener);
}

Task<Result<UnixStream>> UnixListener::accept() const { return detail::accept_from<UnixStream>(descriptor()); }

Task<std::optional<Result<UnixStream>>> UnixListener::next() const { return detail::accept_unless_closed(accept()); }

Result<UnixDatagram> UnixDatagram::bind(std::string_view path) {
  const auto socket = open_unix_socket(SOCK_DGRAM);
  if (!socket) return socket.error();
  return call_with_path(::bind, **socket, path).transform([&] { return UnixDatagram(*socket); });
}

Result<UnixDatagram> UnixDatagram::unbound() {
  const auto socket = open_unix_socket(SOCK_DGRAM);
  if (!socket) return socket.error();
  return UnixDatagram(*socket);
}

Result<std::pair<UnixDatagram, UnixDatagram>> UnixDatagram::pair() { return open_unix_pair<UnixDatagram>(SOCK_DGRAM); }

Result<UnixDatagram> UnixDatagram::adopt(OwnedFd&& fd) {
  return detail::adopt_as<UnixDatagram>(fd, detail::Family::local, detail::Role::datagrams);
}

Result<void> UnixDatagram::connect(std::string_view path) const {
  const std::shared_ptr<detail::Descriptor> socket = descriptor();  // A waker may destroy this object.
  const Result<void> connected = call_with_path(::connect, *socket, path);
  // The old peer may have been full, and the kernel has no event for the change.
  if (connected) socket->readiness.notify({.writable = true});
  return connected;
}

Task<Result<std::size_t>> UnixDatagram::send_to(Bytes bytes, std::string path) const {
  return send_to_path(descriptor(), bytes, std::move(path));
}

Result<std::size_t> UnixDatagram::try_send_to(Bytes bytes, std::string_view path) const {
  const Result<std::size_t> sent = try_send_to_path(*descriptor(), bytes, path);
  if (sent.error() == std::errc::operation_would_block) descriptor()->try_again_at = Clock::now() + pause_at_full_peer;
  return sent;
}

Task<Result<UnixMessage>> UnixDatagram::recv_from(Buffer buffer) const {
  return detail::receive_datagram_from<UnixMessage>(descriptor(), buffer, 0);
}

Result<UnixMessage> UnixDatagram::try_recv_from(Buffer buffer) const {
  return detail::try_receive_datagram_from<UnixMessage>(*descriptor(), buffer);
}

Task<Result<UnixMessage>> UnixDatagram::peek_from(Buffer buffer) const {
  return detail::receive_datagram_from<UnixMessage>(descriptor(), buffer, MSG_PEEK);
}

}  // namespace rouse
