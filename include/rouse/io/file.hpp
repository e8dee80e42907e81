#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include <rouse/core/result.hpp>
#include <rouse/coro/task.hpp>
#include <rouse/io/bytes.hpp>

namespace rouse {
namespace detail {
class OwnedFd;
}

/// A file is opened for reading. With `write` it is opened for writing too. `create`, `create_new` and `truncate` each
/// imply `write`.
struct OpenOptions {
  bool write = false;
  bool create = false;
  bool create_new = false;  ///< Creates the file, and fails if the file exists.
  bool truncate = false;
  unsigned permissions = 0666;  ///< The mode of a new file, before the umask is applied.
};

/// A file whose calls run on the blocking pool. A `File` has no position, so several tasks may use it at once. Copies
/// share the descriptor, and the last copy closes it.
///
/// Cancel safety: a call that has not started never starts. A call that has started is waited for, and gives its
/// result.
class File {
 public:
  /// Opens whatever `open(2)` can open. A terminal never becomes the process's controlling terminal, a directory can be
  /// synced, and a FIFO that is opened only for reading waits for a writer.
  ///
  /// Cancel safety: a call that has started is waited for if it may create or truncate the file. Any other call is
  /// abandoned, and closes what it opens.
  static Task<Result<File>> open(std::string path, OpenOptions options = {});

  /// Gives how many bytes were read, which is less than the buffer's size only at the end of the file. A pipe or a
  /// terminal gives `Errc::not_seekable`, and a range that ends past 2^63 - 1 gives `std::errc::invalid_argument`.
  Task<Result<std::size_t>> read_at(Buffer buffer, std::uint64_t offset) const;
  /// Writes all of the bytes, within the limits of `read_at`. After a failure, a first part may have been written.
  Task<Result<void>> write_at(Bytes bytes, std::uint64_t offset) const;
  /// Ready once the bytes that were written are on the device.
  Task<Result<void>> sync() const;
  /// The size that `fstat(2)` reports, which is 0 for a device.
  Task<Result<std::uint64_t>> size() const;

  /// The file descriptor, or -1 if this `File` was moved from or was never opened.
  int native_handle() const noexcept;

 private:
  std::shared_ptr<const detail::OwnedFd> fd_;
};

}  // namespace rouse
