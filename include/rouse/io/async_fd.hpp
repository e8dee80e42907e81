#pragma once

#include <rouse/io/byte_stream.hpp>

namespace rouse {

/// Waits for a descriptor that you own: a pipe, an eventfd, a database driver's socket. It makes that non-blocking for
/// as long as it lives, and never closes it. Destroy it, or call `close()`, before you close the descriptor.
///
/// Make one for each descriptor, and share it: the calls of a second fail with `Errc::already_watched`. Duplicates of
/// a descriptor share the flag. To wrap several of them, set `O_NONBLOCK` yourself first: it then stays.
///
/// On a datagram or `SOCK_SEQPACKET` socket, each write sends one message, however many pieces it has. Only `write` and
/// `write_vectored` send an empty one. Each `read` takes one message, and skips empty ones, since 0 means the end. If
/// the message is longer than the buffer, `read` fails with `std::errc::message_size` and the rest of it is lost.
class AsyncFd : public ByteStream {
 public:
  /// An empty one, to be assigned to.
  AsyncFd() noexcept = default;
  /// Throws `std::system_error` if `fd` is not open.
  explicit AsyncFd(int fd);

  /// Ready when a read would not wait, as `poll(2)` would say now. So it does not matter how much other code has read.
  /// Cancel safety: it has no effect.
  Task<Result<void>> readable() const;
  /// The same for a write. Cancel safety: it has no effect.
  Task<Result<void>> writable() const;
};

}  // namespace rouse
