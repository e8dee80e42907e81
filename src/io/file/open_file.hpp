// A file's descriptor, and the system calls that read and write it. Any thread may use an `OpenFile`.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <system_error>

#include <rouse/core/result.hpp>

#include "io/system.hpp"

namespace rouse::detail {

// An offset that does not fit in `off_t` becomes negative, and is refused. With a narrower `off_t`, it would wrap.
static_assert(sizeof(off_t) == sizeof(std::uint64_t), "compile with -D_FILE_OFFSET_BITS=64");

/// The most bytes that a worker copies in one call. That takes about as long as a core's tick.
constexpr std::size_t largest_copy = std::size_t{256} * 1024;

/// A read or a write, or the rest of one.
struct FileTransfer {
  /// This offset stands for the file's position, as it does for `preadv2`.
  static constexpr off_t at_position = -1;

  static FileTransfer read(std::span<std::byte> buffer, off_t offset) noexcept { return {false, buffer, offset}; }
  static FileTransfer write(std::span<const std::byte> bytes, off_t offset) noexcept {
    return {true, {const_cast<std::byte*>(bytes.data()), bytes.size()}, offset};
  }

  void advance(std::size_t count) noexcept {
    bytes = bytes.subspan(count);
    if (offset != at_position) offset += static_cast<off_t>(count);
  }

  bool is_write;
  std::span<std::byte> bytes;
  off_t offset;
};

/// The error for an `errno` of a call on a file.
std::error_code file_error(int number) noexcept;

/// Makes a blocking call, or for a write as many as it takes. Gives a count, or a negated `errno`. A write gives all of
/// its size or an error.
long transfer_blocking(int fd, FileTransfer transfer) noexcept;

/// Writes all of the bytes at the position, and blocks. The call never raises `SIGPIPE`.
Result<void> write_to(const OwnedFd& file, std::span<const std::byte> bytes) noexcept;

/// `openat`, for a descriptor that is closed on exec and never becomes the controlling terminal. A failure sets
/// `errno`.
OwnedFd open_path(int directory, const std::string& path, int flags, unsigned permissions = 0666) noexcept;

class OpenFile {
 public:
  /// Takes ownership of `fd` unless the call fails. Call this once, before the object is shared.
  std::error_code adopt(int fd) noexcept;

  int fd() const noexcept { return fd_.get(); }
  /// False for a pipe, a socket or a terminal.
  bool is_seekable() const noexcept { return is_seekable_; }
  bool appends() const noexcept { return appends_; }
  bool is_direct() const noexcept { return is_direct_; }

  /// Reads what the page cache holds, without waiting. Gives the count, or -1 if only a job can tell the outcome.
  long read_in_place(const FileTransfer& transfer) const noexcept;
  /// False for a transfer that belongs on the blocking pool even if there is a ring.
  bool suits_ring(const FileTransfer& transfer) const noexcept;

 private:
  OwnedFd fd_{-1};
  bool is_seekable_ = false;
  bool is_storage_ = false;    ///< The file is a regular file or a block device, whose calls end by themselves.
  bool is_in_memory_ = false;  ///< The file is on tmpfs.
  bool is_direct_ = false;
  bool appends_ = false;
  /// Cleared once the file system has refused `RWF_NOWAIT`.
  mutable std::atomic<bool> takes_nowait_ = true;
};

}  // namespace rouse::detail
