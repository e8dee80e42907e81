// Passes descriptors over Unix-domain sockets, with `SCM_RIGHTS`.
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>

#include <rouse/io/unix.hpp>

#include "io/stream_errors.hpp"
#include "io/system.hpp"

namespace rouse {
namespace detail {
namespace {

/// The kernel's `SCM_MAX_FD`.
constexpr std::size_t most_fds_per_message = 253;
/// Options that the user may have set, such as `SO_PASSCRED` and `SO_PASSSEC`, add control messages of their own.
constexpr std::size_t room_for_other_messages = 512;
/// `SCM_PIDFD`, of Linux 6.5, which carries a descriptor too.
constexpr int pidfd_message = 4;

/// The arguments of one sendmsg(2) or recvmsg(2). There is room for as many descriptors as a message can carry.
struct MessageWithControl {
  explicit MessageWithControl(Bytes bytes) noexcept : piece{const_cast<std::byte*>(bytes.data()), bytes.size()} {
    header.msg_iov = &piece;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  iovec piece;
  alignas(cmsghdr)
      std::array<std::byte, CMSG_SPACE(most_fds_per_message * sizeof(int)) + room_for_other_messages> control{};
  msghdr header{};
};

Raw send_fds_now(Descriptor& socket, Bytes bytes, std::span<const int> fds) noexcept {
  MessageWithControl message(bytes);
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(fds.size_bytes());
  std::ranges::copy(std::as_bytes(fds), reinterpret_cast<std::byte*>(CMSG_DATA(rights)));
  message.header.msg_controllen = CMSG_SPACE(fds.size_bytes());
  const Raw result = or_errno(sendmsg(socket.native_handle(), &message.header, MSG_DONTWAIT | MSG_NOSIGNAL));
  return result < 0 && socket.kind == Descriptor::Kind::stream_socket ? note_failure(socket, result) : result;
}

/// Takes ownership of every descriptor that the kernel has installed. Returns how many of them the peer has sent.
std::size_t collect_fds(msghdr& header, std::span<OwnedFd, most_fds_per_message> into) noexcept {
  std::size_t count = 0;
  for (cmsghdr* part = CMSG_FIRSTHDR(&header); part != nullptr; part = CMSG_NXTHDR(&header, part)) {
    if (part->cmsg_level != SOL_SOCKET || (part->cmsg_type != SCM_RIGHTS && part->cmsg_type != pidfd_message)) continue;
    for (std::size_t offset = 0; CMSG_LEN(offset + sizeof(int)) <= part->cmsg_len; offset += sizeof(int)) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(part) + offset, sizeof number);
      OwnedFd fd(number);
      if (part->cmsg_type == SCM_RIGHTS && count < into.size()) into[count++] = std::move(fd);
    }
  }
  return count;
}

/// Changes `fds` and `fd_count` only if it succeeds.
Raw receive_fds_now(Descriptor& socket, Buffer buffer, std::span<OwnedFd> fds, std::size_t& fd_count) noexcept {
  MessageWithControl message(buffer);
  const Raw result = or_errno(recvmsg(socket.native_handle(), &message.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC));
  if (result == -EAGAIN) return result;
  std::array<OwnedFd, most_fds_per_message> received;
  const std::size_t count = result >= 0 ? collect_fds(message.header, received) : 0;
  if (result <= 0 && socket.kind == Descriptor::Kind::stream_socket) return end_or_failure(socket, result);
  if (result < 0) return result;
  // There was room for every descriptor, so the kernel has dropped those that it could not install.
  if ((message.header.msg_flags & MSG_CTRUNC) != 0) return -EMFILE;
  if ((message.header.msg_flags & MSG_TRUNC) != 0 || count > fds.size()) return -EMSGSIZE;
  std::ranges::move(std::span(received).first(count), fds.begin());
  fd_count = count;
  return result;
}

Task<Result<std::size_t>> send_fds(std::shared_ptr<Descriptor> socket, Bytes bytes, std::span<const int> fds) {
  if (fds.size() > most_fds_per_message) co_return std::errc::argument_list_too_long;
  // The kernel would report success, and send nothing.
  if (bytes.empty() && !fds.empty() && socket->kind == Descriptor::Kind::stream_socket) {
    co_return std::errc::invalid_argument;
  }
  Attempt sending(socket, Direction::out, [&] { return send_fds_now(*socket, bytes, fds); });
  co_return co_await sending;
}

Task<Result<ReceivedWithFds>> receive_fds(std::shared_ptr<Descriptor> socket, Buffer buffer, std::span<OwnedFd> fds) {
  if (socket->kind == Descriptor::Kind::stream_socket) refuse_empty_buffer(buffer);
  std::size_t fd_count = 0;
  Attempt receiving(socket, Direction::in, [&] { return receive_fds_now(*socket, buffer, fds, fd_count); });
  const Result<std::size_t> size = co_await receiving;
  if (!size) co_return size.error();
  co_return ReceivedWithFds{*size, fd_count};
}

}  // namespace
}  // namespace detail

Task<Result<std::size_t>> UnixStream::send_with_fds(Bytes bytes, std::span<const int> fds) const {
  return detail::send_fds(descriptor(), bytes, fds);
}

Task<Result<ReceivedWithFds>> UnixStream::recv_with_fds(Buffer buffer, std::span<OwnedFd> fds) const {
  return detail::receive_fds(descriptor(), buffer, fds);
}

Task<Result<std::size_t>> UnixDatagram::send_with_fds(Bytes bytes, std::span<const int> fds) const {
  return detail::send_fds(descriptor(), bytes, fds);
}

Task<Result<ReceivedWithFds>> UnixDatagram::recv_with_fds(Buffer buffer, std::span<OwnedFd> fds) const {
  return detail::receive_fds(descriptor(), buffer, fds);
}

}  // namespace rouse
