#pragma once

#include <rouse/io/byte_stream.hpp>

namespace rouse {

/// Waits for a descriptor that you own, such as a pipe, an eventfd or a database driver's socket. The descriptor is
/// non-blocking for as long as the `AsyncFd` lives. An `AsyncFd` never closes its descriptor: destroy the `AsyncFd`, or
/// call `close()`, before you close the descriptor.
///
/// Make one `AsyncFd` for each descriptor, and share it. Duplicates of a descriptor share the `O_NONBLOCK` flag. To
/// wrap several duplicates, set the flag yourself first, and no `AsyncFd` will clear it.
///
/// On a datagram or `SOCK_SEQPACKET` socket, each write sends one message, however many pieces it has. Only `write` and
/// `write_vectored` send an empty message. Each `read` takes one message, and skips empty messages, since 0 means the
/// end of the stream. If a message is longer than the buffer, `read` fails with `std::errc::message_size`, and the rest
/// of the message is lost.
///
/// Errors: those of `ByteStream`, `Errc::already_watched` from a second `AsyncFd` on the same descriptor, and
/// `Errc::not_pollable` if epoll refuses the descriptor, as it does a regular file.
class AsyncFd : public ByteStream {
 public:
  /// Makes an `AsyncFd` without a descriptor, to be assigned to later.
  AsyncFd() noexcept = default;
  /// Borrows `fd`, and makes it non-blocking.
  ///
  /// Errors: throws `std::system_error` if `fd` is not open, and `UsageError` in a simulation.
  explicit AsyncFd(int fd);
};

}  // namespace rouse
