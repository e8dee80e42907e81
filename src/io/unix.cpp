#include <rouse/io/unix.hpp>

#include <sys/socket.h>
#include <sys/un.h>

#include <chrono>
#include <cstddef>

#include "io/accept.hpp"
#include "io/system_descriptor.hpp"

namespace rouse {
namespace {

/// epoll does not say when a full backlog has room again, so `connect` tries again after this time.
constexpr std::chrono::milliseconds pause_at_full_backlog{1};

/// Calls `bind` or `connect` with the address that `path` stands for.
Result<void> call_with_path(int (*call)(int, const sockaddr*, socklen_t), int socket, std::string_view path) {
  sockaddr_un address{AF_UNIX, {}};
  const bool is_abstract = path.starts_with('\0');
  if (path.empty() || (!is_abstract && path.find('\0') != std::string_view::npos)) return std::errc::invalid_argument;
  // The size says where the name ends, so Linux needs no zero byte after the name.
  if (path.size() > sizeof address.sun_path) return std::errc::filename_too_long;
  path.copy(address.sun_path, path.size());
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size());
  if (call(socket, reinterpret_cast<const sockaddr*>(&address), size) < 0) return detail::last_error();
  return {};
}

Result<std::shared_ptr<detail::SystemDescriptor>> open_unix_socket() {
  detail::refuse_in_simulation("a Unix-domain socket");
  return detail::SystemDescriptor::open_socket(AF_UNIX, SOCK_STREAM);
}

}  // namespace

Task<Result<UnixStream>> UnixStream::connect(std::string path) {
  const auto socket = open_unix_socket();
  if (!socket) co_return socket.error();
  for (;;) {
    const Result<void> connected = call_with_path(::connect, (*socket)->native_handle(), path);
    if (connected) co_return UnixStream(*socket);
    if (connected.error() != std::errc::resource_unavailable_try_again) co_return connected.error();
    co_await sleep(pause_at_full_backlog);
  }
}

Result<std::pair<UnixStream, UnixStream>> UnixStream::pair() {
  detail::refuse_in_simulation("a Unix-domain socket");
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) < 0) return detail::last_error();
  detail::OwnedFd first(ends[0]);
  detail::OwnedFd second(ends[1]);
  return std::pair(UnixStream(std::make_shared<detail::SystemDescriptor>(std::move(first))),
                   UnixStream(std::make_shared<detail::SystemDescriptor>(std::move(second))));
}

Result<UnixListener> UnixListener::bind(std::string_view path, int backlog) {
  const auto socket = open_unix_socket();
  if (!socket) return socket.error();
  if (const Result<void> bound = call_with_path(::bind, (*socket)->native_handle(), path); !bound) return bound.error();
  if (::listen((*socket)->native_handle(), backlog) < 0) return detail::last_error();
  (*socket)->is_listener = true;
  return UnixListener(*socket);
}

Task<Result<UnixStream>> UnixListener::accept() const { return detail::accept_from<UnixStream>(descriptor()); }

}  // namespace rouse
