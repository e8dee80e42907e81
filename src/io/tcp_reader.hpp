// Reads from a TCP socket, and finds out without a further system call whether the read has taken the last byte.
//
// Any thread may read. The fields only choose between two correct ways of reading, so their accesses are relaxed and
// pair with nothing.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "io/readiness.hpp"

namespace rouse::detail {

/// A read that does not fill its buffer has drained the socket. A read that fills it shows nothing, and so a protocol
/// that reads messages of known lengths would meet `EAGAIN` after each message. With the option `TCP_INQ`, recvmsg(2)
/// says how many bytes are left. That call is slower than recv(2), so it is used only where reads fill their buffers.
class TcpReader {
 public:
  CallResult read(int socket, std::span<std::byte> buffer) noexcept;
  /// Turns `TCP_INQ` off again, since the socket's next owner expects no control messages.
  void restore_options(int socket) const noexcept;

 private:
  void note_wasted_read(int socket) noexcept;

  std::atomic<bool> last_read_was_full_ = false;
  std::atomic<bool> kernel_counts_bytes_left_ = false;  ///< `TCP_INQ` is set.
  std::atomic<std::uint8_t> wasted_reads_ = 0;          ///< How many reads have met `EAGAIN` after a full read.
};

}  // namespace rouse::detail
