#include "io/system_descriptor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <mutex>
#include <new>

#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/coro/make_pooled.hpp>
#include <rouse/detail/thread/thread_context.hpp>

#include "io/native_address.hpp"
#include "io/without_sigpipe.hpp"
#include "thread/per_process.hpp"

namespace rouse::detail {
namespace {

/// With `MSG_DONTWAIT`, a borrowed socket cannot block a worker even if a duplicate has cleared `O_NONBLOCK`.
constexpr int send_flags = MSG_NOSIGNAL | MSG_DONTWAIT;

Raw write_without_sigpipe(int fd, std::span<const iovec> pieces) noexcept {
  std::size_t size = 0;
  for (const iovec& piece : pieces) size += piece.iov_len;
  return without_sigpipe(size, [&] { return or_errno(writev(fd, pieces.data(), static_cast<int>(pieces.size()))); });
}

/// On a socket that keeps message boundaries, a read of 0 bytes is either an empty message or the end. This function
/// tells the two apart.
bool has_messages_to_come(int fd) noexcept {
  pollfd request{fd, POLLRDHUP, 0};
  int queued_bytes = 0;
  return TEMP_FAILURE_RETRY(::poll(&request, 1, 0)) == 0 || (request.revents & (POLLRDHUP | POLLHUP)) == 0 ||
         (ioctl(fd, FIONREAD, &queued_bytes) == 0 && queued_bytes > 0);
}

// The next two functions are not inlined, so that a plain read or write of a socket does not pay for their frames.

/// Reads from any descriptor that is not a stream socket.
[[gnu::noinline]] Raw receive_otherwise(int fd, Descriptor::Kind kind, std::span<std::byte> buffer) noexcept {
  if (kind == Descriptor::Kind::not_a_socket) return or_errno(::read(fd, buffer.data(), buffer.size()));
  iovec piece{buffer.data(), buffer.size()};
  msghdr message{};
  message.msg_iov = &piece;
  message.msg_iovlen = 1;
  const Raw result = or_errno(recvmsg(fd, &message, MSG_DONTWAIT));
  if (result > 0 && (message.msg_flags & MSG_TRUNC) != 0) return -EMSGSIZE;
  return result == 0 && has_messages_to_come(fd) ? -EINTR : result;
}

[[gnu::noinline]] Raw send_vectored(int fd, Descriptor::Kind kind, std::span<const Bytes> pieces) noexcept {
  std::array<iovec, Descriptor::pieces_per_call> native;
  const std::size_t count = std::min(pieces.size(), native.size());
  for (std::size_t i = 0; i < count; ++i) native[i] = {const_cast<std::byte*>(pieces[i].data()), pieces[i].size()};
  if (kind == Descriptor::Kind::not_a_socket) return write_without_sigpipe(fd, std::span(native).first(count));
  msghdr message{};
  message.msg_iov = native.data();
  message.msg_iovlen = count;
  return or_errno(sendmsg(fd, &message, send_flags));
}

/// accept(2) passes on the errors of connections that died in the backlog. Such an error does not concern the listener.
bool concerns_one_connection(int error) noexcept {
  constexpr std::array errors{ECONNABORTED, EPROTO,       ENETDOWN,    ENOPROTOOPT, EHOSTDOWN,
                              ENONET,       EHOSTUNREACH, ENETUNREACH, EOPNOTSUPP};
  return std::ranges::count(errors, error) > 0;
}

}  // namespace

Result<std::shared_ptr<SystemDescriptor>> SystemDescriptor::open_socket(int family, int type) {
  OwnedFd socket(::socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket.is_open()) return last_error();
  return own_socket(std::move(socket), family, type);
}

std::shared_ptr<SystemDescriptor> SystemDescriptor::own_socket(OwnedFd fd, int family, int type) {
  auto socket = make_pooled<SystemDescriptor>(std::move(fd));
  socket->is_tcp_ = family != AF_UNIX && type == SOCK_STREAM;
  if (type == SOCK_DGRAM) socket->kind = Kind::message_socket;
  return socket;
}

Result<void> SystemDescriptor::ensure_registered() {
  if (thread_context().services.simulation != nullptr) refuse_in_simulation("a socket from outside");
  if (!is_registered_) [[unlikely]]
    return register_unless_closed();
  return reactor_->belongs_to_this_process() ? Result<void>() : Errc::runtime_gone;
}

Result<void> SystemDescriptor::check_caller() {
  refuse_in_simulation("a socket from outside");
  return !is_registered_ || reactor_->belongs_to_this_process() ? Result<void>() : Errc::runtime_gone;
}

// This function is not inlined, so that the calls on a registered descriptor do not pay for its frame.
[[gnu::noinline]] Result<void> SystemDescriptor::register_unless_closed() {
  return readiness.use([this] { return register_with_reactor(); });
}

Result<void> SystemDescriptor::register_with_reactor() {
  const std::lock_guard guard(registration_lock_);
  if (is_registered_) return {};
  ROUSE_ASSERT(reactor_ == nullptr, "a descriptor registers with one reactor in its life");
  Result<std::shared_ptr<Reactor>> reactor = Reactor::current();
  if (!reactor) return reactor.error();
  if (Result<void> watched = is_borrowed_ ? watch_borrowed(**reactor) : Result<void>(); !watched) return watched;
  (*reactor)->add(registration_, {shared_from_this(), &readiness});
  reactor_ = *std::move(reactor);
  is_registered_ = true;
  return {};
}

// A borrowed descriptor enters the epoll set at once, so that its first call reports one that epoll refuses.
Result<void> SystemDescriptor::watch_borrowed(Reactor& reactor) noexcept {
  // This object may replace an earlier borrower of the descriptor, which made the descriptor blocking again when it
  // closed.
  if (Result<void> made = make_non_blocking(); !made) return made;
  const Result<void> watched = reactor.watch(fd_, registration_, readiness, Interest::reading_and_writing);
  // The registered borrower needs O_NONBLOCK.
  if (watched.error() == Errc::already_watched) made_non_blocking_in_.reset();
  return watched;
}

Result<void> SystemDescriptor::ensure_watched(Direction direction) {
  const Interest needed = direction == Direction::in ? Interest::reading : Interest::reading_and_writing;
  if (registration_.interest >= needed) [[likely]]
    return {};
  return readiness.use([&] {
    const std::lock_guard guard(registration_lock_);
    return reactor_->watch(fd_, registration_, readiness, needed);
  });
}

int SystemDescriptor::unregister() noexcept {
  const int fd = fd_.exchange(-1);
  if (is_registered_) reactor_->remove(fd, registration_);
  return fd;
}

Result<OwnedFd> SystemDescriptor::detach() noexcept {
  OwnedFd fd(unregister());
  tcp_reader_.restore_options(fd.get());
  return fd;
}

void SystemDescriptor::release() noexcept {
  const int fd = unregister();
  if (made_non_blocking_in_ == fork_generation()) fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_NONBLOCK);
  if (!is_borrowed_ && fd >= 0) ::close(fd);
}

CallResult SystemDescriptor::receive(std::span<std::byte> buffer) noexcept {
  ROUSE_ASSERT(fd_ >= 0, "close() releases the file descriptor only when no read is under way");
  if (is_tcp_) return tcp_reader_.read(fd_, buffer);
  if (kind != Kind::stream_socket) return receive_otherwise(fd_, kind, buffer);
  // recv() spares the kernel the checks that read() makes for files.
  return or_errno(::recv(fd_, buffer.data(), buffer.size(), MSG_DONTWAIT));
}

// A short peek must not count as drained, as a short read does: the bytes are still there, and bring no new event.
Raw SystemDescriptor::peek(std::span<std::byte> buffer) noexcept {
  return or_errno(::recv(fd_, buffer.data(), buffer.size(), MSG_DONTWAIT | MSG_PEEK));
}

Raw SystemDescriptor::check_ready(Direction direction) noexcept {
  pollfd request{fd_, direction == Direction::in ? short{POLLIN} : short{POLLOUT}, 0};
  const Raw ready_count = or_errno(::poll(&request, 1, 0));
  if ((request.revents & POLLNVAL) != 0) return -EBADF;
  return ready_count == 0 ? -EAGAIN : ready_count;
}

Raw SystemDescriptor::send(std::span<const Bytes> pieces) noexcept {
  ROUSE_ASSERT(fd_ >= 0, "close() releases the file descriptor only when no write is under way");
  if (kind == Kind::not_a_socket || pieces.size() != 1) return send_vectored(fd_, kind, pieces);
  return or_errno(::send(fd_, pieces[0].data(), pieces[0].size(), send_flags));
}

Raw SystemDescriptor::accept(std::shared_ptr<Descriptor>& accepted) noexcept {
  // The object is allocated first, since a connection that has been accepted cannot be put back.
  try {
    if (!accepted) accepted = make_pooled<SystemDescriptor>(OwnedFd(-1));
  } catch (const std::bad_alloc&) {
    return -ENOMEM;
  }
  NativeAddress from;
  const int socket = accept4(fd_, from.get(), &from.size, SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (socket < 0) return concerns_one_connection(errno) ? -EINTR : -errno;

  auto& connection = static_cast<SystemDescriptor&>(*accepted);
  connection.fd_ = socket;
  connection.is_tcp_ = is_tcp_;
  if (is_tcp_) {
    connection.peer = from.to_portable();
    connection.local = local;
    connection.lacks_local_address_ = true;
  }
  return 0;
}

void SystemDescriptor::find_local_address() noexcept {
  const std::lock_guard guard(address_lock_);
  if (std::exchange(lacks_local_address_, false)) local = socket_address(fd_, getsockname).value_or(local);
}

Raw SystemDescriptor::bind(const SocketAddress& address) noexcept {
  const NativeAddress native(address);
  if (::bind(fd_, native.get(), native.size) < 0) return -errno;
  local = socket_address(fd_, getsockname).value_or(address);
  return 0;
}

// On Linux, calling connect() again tells how the first call has fared.
Raw SystemDescriptor::connect() noexcept {
  const NativeAddress to(peer);
  const Raw result = or_errno(::connect(fd_, to.get(), to.size));
  if (result == -EINPROGRESS || result == -EALREADY) return -EAGAIN;
  if (result == -EAGAIN) return -EADDRNOTAVAIL;  // the kernel is out of ports, and no event would end a wait
  if (result < 0 && result != -EISCONN) return result;
  local = socket_address(fd_, getsockname).value_or(local);
  if (NativeAddress::may_be_rewritten(peer)) peer = socket_address(fd_, getpeername).value_or(peer);
  if (local != peer) return 0;

  // The socket has connected to itself: nobody listens on the port, so the kernel was free to pick the same port for
  // this end. Closing with a reset avoids the TIME_WAIT state, which would keep the port from the server that the
  // caller is waiting for.
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  setsockopt(fd_, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  return -ECONNREFUSED;
}

Raw SystemDescriptor::shutdown_write() noexcept { return or_errno(::shutdown(fd_, SHUT_WR)); }

Raw SystemDescriptor::send_to(Bytes bytes, const NativeAddress* to) noexcept {
  return or_errno(sendto(fd_, bytes.data(), bytes.size(), send_flags, to ? to->get() : nullptr, to ? to->size : 0));
}

Raw SystemDescriptor::receive_from(Buffer buffer, int flags, NativeAddress* from) noexcept {
  return or_errno(recvfrom(fd_, buffer.data(), buffer.size(), flags | MSG_DONTWAIT | MSG_TRUNC,
                           from ? from->get() : nullptr, from ? &from->size : nullptr));
}

Raw SystemDescriptor::set_default_peer(const SocketAddress& address) noexcept {
  const NativeAddress to(address);
  return or_errno(::connect(fd_, to.get(), to.size));
}

SocketAddress SystemDescriptor::present_local_address() const noexcept {
  return socket_address(fd_, getsockname).value_or(local);
}

int SystemDescriptor::take_error() noexcept { return socket_level_option(fd_, SO_ERROR); }

Raw SystemDescriptor::set_option(int level, int name, int value) noexcept {
  return or_errno(setsockopt(fd_, level, name, &value, sizeof value));
}

}  // namespace rouse::detail
