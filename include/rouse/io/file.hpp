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

/// A file is opened for reading, unless `write` is set: then for both. `create`, `create_new` and `truncate` imply it.
struct OpenOptions {
  bool write = false;
  bool create = false;
  bool create_new = false;  ///< Fails if it exists.
  bool truncate = false;
  unsigned permissions = 0666;  ///< Of a new file, less the umask.
};

/// A file whose calls run on the blocking pool. It has no position, so several tasks may use it at once. Copies share
/// the descriptor, and the last of them closes it.
///
/// Cancel safety: a call that has not started never does. One that has is waited for, and gives its result.
class File {
 public:
  /// Opens whatever `open(2)` does. A terminal never becomes the process's controlling one, a directory can be synced,
  /// and a FIFO that is opened only for reading waits for a writer.
  ///
  /// Cancel safety: unless it may create or truncate the file, a call that has started is left behind, and closes what
  /// it opens.
  static Task<Result<File>> open(std::string path, OpenOptions options = {});

  /// Gives how many bytes were read, which is less than the buffer's size only at the end of the file. A pipe or a
  /// terminal gives `Errc::not_seekable`, and a range that ends past 2^63 - 1 gives `std::errc::invalid_argument`.
  Task<Result<std::size_t>> read_at(Buffer buffer, std::uint64_t offset) const;
  /// Writes all of the bytes, within the limits of `read_at`. After a failure, a first part may have been written.
  Task<Result<void>> write_at(Bytes bytes, std::uint64_t offset) const;
  /// Returns once what was written is on the device.
  Task<Result<void>> sync() const;
  /// As `fstat(2)` has it, so 0 for a device.
  Task<Result<std::uint64_t>> size() const;

  /// -1 if it is empty.
  int native_handle() const noexcept;

 private:
  std::shared_ptr<const detail::OwnedFd> fd_;
};

}  // namespace rouse
