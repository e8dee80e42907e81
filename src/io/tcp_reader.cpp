#include "io/tcp_reader.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

#include "io/system.hpp"

namespace rouse::detail {
namespace {

/// Setting `TCP_INQ` costs as much as one wasted read, so a connection that carries a single message goes without.
constexpr unsigned wasted_reads_before_counting = 2;

/// At the end of the stream the kernel says that one byte is left, so the read that finds the end is still made.
CallResult read_and_count_bytes_left(int socket, std::span<std::byte> buffer) noexcept {
  int bytes_left = 0;
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof bytes_left)> control{};
  iovec piece{buffer.data(), buffer.size()};
  msghdr message{};
  message.msg_iov = &piece;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  const Raw result = or_errno(recvmsg(socket, &message, MSG_DONTWAIT));
  // An option that the user has set, such as timestamps, may have put another control message first.
  const cmsghdr* header = result > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  if (header == nullptr || header->cmsg_level != IPPROTO_TCP || header->cmsg_type != TCP_CM_INQ) return result;
  std::memcpy(&bytes_left, CMSG_DATA(header), sizeof bytes_left);
  return {result, bytes_left == 0};
}

}  // namespace

CallResult TcpReader::read(int socket, std::span<std::byte> buffer) noexcept {
  const bool follows_full_read = last_read_was_full_.load(std::memory_order_relaxed);
  CallResult result = follows_full_read && kernel_counts_bytes_left_.load(std::memory_order_relaxed)
                          ? read_and_count_bytes_left(socket, buffer)
                          : or_errno(recv(socket, buffer.data(), buffer.size(), MSG_DONTWAIT));
  if (result.raw > 0) {
    const bool is_full = static_cast<std::size_t>(result.raw) == buffer.size();
    last_read_was_full_.store(is_full, std::memory_order_relaxed);
    result.is_drained = result.is_drained || !is_full;
  } else if (result.raw == -EAGAIN && follows_full_read) {
    note_wasted_read(socket);
  }
  return result;
}

void TcpReader::restore_options(int socket) const noexcept {
  if (!kernel_counts_bytes_left_.load(std::memory_order_relaxed)) return;
  const int off = 0;
  setsockopt(socket, IPPROTO_TCP, TCP_INQ, &off, sizeof off);
}

// Linux before 4.18 refuses the option. The count wraps, so such a socket asks again only rarely.
void TcpReader::note_wasted_read(int socket) noexcept {
  if (kernel_counts_bytes_left_.load(std::memory_order_relaxed)) return;
  if (wasted_reads_.fetch_add(1, std::memory_order_relaxed) + 1U != wasted_reads_before_counting) return;
  const int on = 1;
  const bool is_set = setsockopt(socket, IPPROTO_TCP, TCP_INQ, &on, sizeof on) == 0;
  kernel_counts_bytes_left_.store(is_set, std::memory_order_relaxed);
}

}  // namespace rouse::detail
