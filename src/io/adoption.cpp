// How a `SystemDescriptor` takes over or borrows a file descriptor that other code has opened.
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <rouse/detail/coro/make_pooled.hpp>

#include "io/native_address.hpp"
#include "io/system_descriptor.hpp"
#include "thread/per_process.hpp"

namespace rouse::detail {
namespace {

/// As getpeername(2), which refuses a TCP connection that has ended, although bytes may be left to read. `SO_PEERNAME`
/// does not, but it refuses a buffer that is longer than the address.
int get_tcp_peer_name(int fd, sockaddr* address, socklen_t* size) noexcept {
  *size = socket_level_option(fd, SO_DOMAIN) == AF_INET6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in);
  return getsockopt(fd, SOL_SOCKET, SO_PEERNAME, address, size);
}

Result<void> check_kind_of_socket(int fd, Family family, Role role) noexcept {
  int domain = 0;
  socklen_t size = sizeof domain;
  if (getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &size) < 0) return last_error();
  if (family == Family::local ? domain != AF_UNIX : domain != AF_INET && domain != AF_INET6) {
    return std::errc::address_family_not_supported;
  }
  if (socket_level_option(fd, SO_TYPE) != (role == Role::datagrams ? SOCK_DGRAM : SOCK_STREAM)) {
    return std::errc::wrong_protocol_type;
  }
  if (role == Role::datagrams) return {};
  // SCTP has stream sockets too, but a short read of one may leave more to read.
  const int protocol = socket_level_option(fd, SO_PROTOCOL);
  if (family == Family::internet && protocol != IPPROTO_TCP && protocol != IPPROTO_MPTCP) {
    return std::errc::wrong_protocol_type;
  }
  if (role == Role::listener) return socket_level_option(fd, SO_ACCEPTCONN) != 0 ? Result<void>() : Errc::not_listening;
  NativeAddress peer;
  const auto ask = family == Family::internet ? get_tcp_peer_name : getpeername;
  if (ask(fd, peer.get(), &peer.size) < 0) return last_error();
  return {};
}

}  // namespace

Descriptor::Kind SystemDescriptor::kind_of(int fd) noexcept {
  const int type = socket_level_option(fd, SO_TYPE);
  if (type == SOCK_STREAM) return Kind::stream_socket;
  return type == 0 ? Kind::not_a_socket : Kind::message_socket;
}

Result<std::shared_ptr<SystemDescriptor>> SystemDescriptor::adopt(OwnedFd fd) {
  auto adopted = make_pooled<SystemDescriptor>(std::move(fd));
  if (const Result<void> made = adopted->make_non_blocking(); !made) return made.error();
  adopted->made_non_blocking_in_.reset();
  adopted->kind = kind_of(adopted->fd_);
  return adopted;
}

Result<std::shared_ptr<SystemDescriptor>> SystemDescriptor::adopt_socket(OwnedFd& fd, Family family, Role role) {
  refuse_in_simulation("an adopted socket");
  if (const Result<void> checked = check_kind_of_socket(fd.get(), family, role); !checked) return checked.error();
  auto socket = make_pooled<SystemDescriptor>(OwnedFd());
  int on = 1;
  if (ioctl(fd.get(), FIONBIO, &on) < 0 || fcntl(fd.get(), F_SETFD, FD_CLOEXEC) < 0) return last_error();
  socket->fd_ = fd.release();
  socket->is_listener = role == Role::listener;
  if (role == Role::datagrams) socket->kind = Kind::message_socket;
  if (family == Family::internet) {
    socket->is_tcp_ = role != Role::datagrams;
    socket->local = socket_address(socket->fd_, getsockname).value_or(SocketAddress());
    socket->peer = socket_address(socket->fd_, get_tcp_peer_name).value_or(SocketAddress());
  }
  return socket;
}

SystemDescriptor::SystemDescriptor(int borrowed) : fd_(borrowed), is_borrowed_(true) {
  if (const Result<void> made = make_non_blocking(); !made) throw std::system_error(made.error(), "AsyncFd");
  kind = kind_of(borrowed);
}

Result<void> SystemDescriptor::make_non_blocking() noexcept {
  const int flags = fcntl(fd_, F_GETFL);
  if (flags < 0) return last_error();
  if ((flags & O_NONBLOCK) != 0) return {};
  if (fcntl(fd_, F_SETFL, flags | O_NONBLOCK) < 0) return last_error();
  made_non_blocking_in_ = fork_generation();
  return {};
}

}  // namespace rouse::detail
