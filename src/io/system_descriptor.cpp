#include "io/system_descriptor.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <algorithm>
#include <csignal>
#include <mutex>
#include <new>

#include "core/threads.hpp"
#include "io/native_address.hpp"

namespace rouse::detail {
namespace {

/// A write of more pieces than this is simply short.
constexpr std::size_t pieces_per_call = 128;

/// Only sockets have `MSG_NOSIGNAL`. For a pipe the signal is blocked, and taken back if the write raised it.
Raw write_without_sigpipe(int fd, std::span<const iovec> pieces) noexcept {
  sigset_t sigpipe;
  sigset_t before;
  sigemptyset(&sigpipe);
  sigaddset(&sigpipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &sigpipe, &before);
  const Raw result = or_errno(writev(fd, pieces.data(), static_cast<int>(pieces.size())));
  if (sigismember(&before, SIGPIPE) == 1) return result;
  // A write that is cut short by the reader's closing raises it too, and still gives a count.
  const timespec at_once{};
  sigtimedwait(&sigpipe, nullptr, &at_once);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return result;
}

/// accept(2) passes on the errors of connections that died while they waited. They are no fault of the listener's.
bool concerns_one_connection(int error) noexcept {
  constexpr std::array errors{ECONNABORTED, EPROTO,       ENETDOWN,    ENOPROTOOPT, EHOSTDOWN,
                              ENONET,       EHOSTUNREACH, ENETUNREACH, EOPNOTSUPP};
  return std::ranges::count(errors, error) > 0;
}

}  // namespace

Result<std::shared_ptr<SystemDescriptor>> SystemDescriptor::open_socket(int family, int type) {
  OwnedFd socket(::socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket.is_open()) return last_error();
  auto opened = std::make_shared<SystemDescriptor>(std::move(socket));
  opened->is_tcp = family != AF_UNIX && type == SOCK_STREAM;
  return opened;
}

Result<std::shared_ptr<SystemDescriptor>> SystemDescriptor::bind_socket(const SocketAddress& address, int type,
                                                                        bool reuse_port, bool ipv6_only) {
  const NativeAddress native(address);
  Result<std::shared_ptr<SystemDescriptor>> opened = open_socket(native.family(), type);
  if (!opened) return opened;
  SystemDescriptor& socket = **opened;
  // Without SO_REUSEADDR, a restarted server could not have its port for a minute.
  if ((socket.is_tcp && socket.set_option(SOL_SOCKET, SO_REUSEADDR, 1) < 0) ||
      (reuse_port && socket.set_option(SOL_SOCKET, SO_REUSEPORT, 1) < 0) ||
      (address.is_ipv6() && socket.set_option(IPPROTO_IPV6, IPV6_V6ONLY, ipv6_only ? 1 : 0) < 0) ||
      ::bind(socket.fd_, native.get(), native.size) < 0) {
    return last_error();
  }
  socket.learn_local_address();
  return opened;
}

SystemDescriptor::SystemDescriptor(int borrowed) : fd_(borrowed), is_borrowed_(true) {
  struct stat status{};
  const int flags = fcntl(borrowed, F_GETFL);
  if (flags < 0 || fstat(borrowed, &status) < 0 || fcntl(borrowed, F_SETFL, flags | O_NONBLOCK) < 0) {
    throw std::system_error(last_error(), "AsyncFd");
  }
  is_socket_ = S_ISSOCK(status.st_mode);
  if ((flags & O_NONBLOCK) == 0) made_non_blocking_in_ = fork_generation();
}

Result<void> SystemDescriptor::join() {
  if (ambient().simulation != nullptr) refuse_in_simulation("a socket from outside");
  if (!has_joined_) [[unlikely]]
    return readiness.use([this] { return join_reactor(); });
  return reactor_->belongs_to_this_process() ? Result<void>() : Errc::runtime_gone;
}

Result<void> SystemDescriptor::join_reactor() {
  const std::lock_guard guard(joining_);
  if (has_joined_) return {};
  Result<std::shared_ptr<Reactor>> reactor = Reactor::current();
  if (!reactor) return reactor.error();
  if (Result<void> added = (*reactor)->add(fd_, registration_, {shared_from_this(), &readiness}); !added) return added;
  reactor_ = *std::move(reactor);
  has_joined_ = true;
  return {};
}

void SystemDescriptor::release() noexcept {
  const int fd = fd_.exchange(-1);
  if (has_joined_) reactor_->remove(fd, registration_);
  if (made_non_blocking_in_ == fork_generation()) fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_NONBLOCK);
  if (!is_borrowed_) ::close(fd);
}

Raw SystemDescriptor::receive(std::span<std::byte> buffer) noexcept {
  // recv() spares the kernel the checks that read() makes for files.
  return or_errno(is_socket_ ? ::recv(fd_, buffer.data(), buffer.size(), 0)
                             : ::read(fd_, buffer.data(), buffer.size()));
}

Raw SystemDescriptor::send(std::span<const Bytes> pieces) noexcept {
  if (is_socket_ && pieces.size() == 1) return or_errno(::send(fd_, pieces[0].data(), pieces[0].size(), MSG_NOSIGNAL));

  std::array<iovec, pieces_per_call> native;
  const std::size_t count = std::min(pieces.size(), native.size());
  for (std::size_t i = 0; i < count; ++i) native[i] = {const_cast<std::byte*>(pieces[i].data()), pieces[i].size()};
  if (!is_socket_) return write_without_sigpipe(fd_, std::span(native).first(count));
  msghdr message{};
  message.msg_iov = native.data();
  message.msg_iovlen = count;
  return or_errno(sendmsg(fd_, &message, MSG_NOSIGNAL));
}

Raw SystemDescriptor::accept(std::shared_ptr<Descriptor>& accepted) noexcept {
  NativeAddress from;
  OwnedFd socket(accept4(fd_, from.get(), &from.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket.is_open()) return concerns_one_connection(errno) ? -EINTR : -errno;
  try {
    auto connection = std::make_shared<SystemDescriptor>(std::move(socket));
    connection->is_tcp = is_tcp;
    if (is_tcp) {
      connection->peer = from.to_portable();
      connection->learn_local_address();
    }
    accepted = std::move(connection);
  } catch (const std::bad_alloc&) {
    return -ENOMEM;
  }
  return 0;
}

// On Linux, calling connect() again tells how the first call has fared.
Raw SystemDescriptor::connect() noexcept {
  const NativeAddress to(peer);
  const Raw result = or_errno(::connect(fd_, to.get(), to.size));
  if (result == -EINPROGRESS || result == -EALREADY) return -EAGAIN;
  if (result == -EAGAIN) return -EADDRNOTAVAIL;  // no edge would follow
  if (result < 0 && result != -EISCONN) return result;
  learn_local_address();
  return 0;
}

Raw SystemDescriptor::shutdown_write() noexcept { return or_errno(::shutdown(fd_, SHUT_WR)); }

Raw SystemDescriptor::set_option(int level, int name, int value) noexcept {
  return or_errno(setsockopt(fd_, level, name, &value, sizeof value));
}

void SystemDescriptor::learn_local_address() noexcept {
  NativeAddress own;
  if (getsockname(fd_, own.get(), &own.size) == 0) local = own.to_portable();
}

}  // namespace rouse::detail
