// A file's descriptor, and the system calls that read and write it. Any thread may use an `OpenFile`.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <system_error>

#include <rouse/core/result.hpp>

#include "io/file/file_system.hpp"
#include "io/simulated_system.hpp"
#include "io/system.hpp"

namespace rouse::detail {

/// The most bytes that a worker copies in one call. That takes about as long as a core's tick.
constexpr std::size_t largest_copy = std::size_t{256} * 1024;

/// Makes a blocking call, or for a write as many as it takes. Gives a count, or a negated `errno`. A write gives all of
/// its size or an error.
long transfer_blocking(const FileHandle& file, FileTransfer transfer) noexcept;

/// Writes all of the bytes at the position, and blocks. The call never raises `SIGPIPE`.
Result<void> write_to(const FileHandle& file, std::span<const std::byte> bytes) noexcept;

/// `openat` on the current file system, for a descriptor that is closed on exec and never becomes the controlling
/// terminal.
FileHandle open_path(int directory, const std::string& path, int flags, unsigned permissions = 0666) noexcept;

class OpenFile {
 public:
  // Call one of these two once, before the object is shared.

  std::error_code open(const std::string& path, int flags, unsigned permissions) noexcept;
  /// Takes ownership of a descriptor of the kernel, unless the call fails.
  std::error_code adopt(int fd) noexcept;

  const FileHandle& handle() const noexcept { return handle_; }
  int fd() const noexcept { return handle_.get(); }
  /// The simulated process that opened the file, or null for a real file.
  const SimulatedSystem* simulated_by() const noexcept { return simulated_by_.get(); }
  /// False for a pipe, a socket or a terminal.
  bool is_seekable() const noexcept { return is_seekable_; }
  bool appends() const noexcept { return appends_; }
  bool is_direct() const noexcept { return is_direct_; }

  /// Reads what the page cache holds, without waiting. Gives the count, or -1 if only a job can tell the outcome.
  long read_in_place(const FileTransfer& transfer) const noexcept;
  /// False for a transfer that belongs on the blocking pool even if there is a ring.
  bool suits_ring(const FileTransfer& transfer) const noexcept;

 private:
  std::shared_ptr<SimulatedSystem> simulated_by_;
  FileHandle handle_{kernel_file_system(), -1};
  bool is_seekable_ = false;
  bool is_storage_ = false;    ///< The file is a real regular file or block device, whose calls end by themselves.
  bool is_in_memory_ = false;  ///< The file is on tmpfs.
  bool is_direct_ = false;
  bool appends_ = false;
  /// Cleared once the file system has refused `RWF_NOWAIT`.
  mutable std::atomic<bool> takes_nowait_ = true;
};

}  // namespace rouse::detail
