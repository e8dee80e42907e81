#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include <rouse/core/result.hpp>
#include <rouse/coro/task.hpp>
#include <rouse/io/bytes.hpp>

namespace rouse {
class ByteStream;
namespace detail {
class FileStream;
class JobWait;
}  // namespace detail

/// A file is opened for reading. With `write` it is opened for writing too. `create`, `create_new`, `truncate` and
/// `append` each imply `write`.
struct OpenOptions {
  bool write = false;
  bool create = false;
  bool create_new = false;  ///< Creates the file, and fails if the file exists.
  bool truncate = false;
  unsigned permissions = 0666;  ///< The mode of a new file, before the umask is applied.
  /// Each write goes to the end of the file, even if another process writes too. `write_at` then throws `UsageError`.
  bool append = false;
  /// Bypasses the page cache (`O_DIRECT`). Use `read_at` and `write_at`, and align buffers, sizes and offsets to the
  /// device's blocks. `read` and the functions of a stream throw `UsageError`.
  bool direct = false;
};

/// What the offset of `File::seek` counts from.
enum class SeekFrom : unsigned char {
  start,    ///< The start of the file.
  current,  ///< The position.
  end,      ///< The end of the file.
};

/// An open file. A read of cached data is made in place. Calls that have to wait run on io_uring or on the blocking
/// pool.
///
/// Any number of tasks may use a file at once. Copies share the descriptor and its position, and the last copy closes
/// the descriptor.
///
/// Errors: the system's, such as `std::errc::io_error` or `no_space_on_device`. A call throws `UsageError` if the file
/// comes from outside the caller's simulation, or from another host or run.
///
/// Cancel safety: a call that has not started never starts. A call that has started is waited for, and gives its
/// result.
///
/// Needs draining: yes, while the kernel or a thread of the pool has one of its calls. The exceptions are `read`, its
/// reads and writes as a stream, and an `open` that neither creates nor truncates.
class File {
 public:
  /// Makes an empty `File`, to be assigned to later.
  File() noexcept = default;
  File(const File& other) noexcept : stream_(other.stream_) {}
  File(File&&) noexcept = default;
  File& operator=(File other) noexcept;
  ~File();

  /// Opens whatever `open(2)` can open. A terminal never becomes the process's controlling terminal, a directory can be
  /// synced, and a FIFO that is opened only for reading waits for a writer.
  ///
  /// Errors: those of `open(2)`, such as `std::errc::no_such_file_or_directory`, `permission_denied` or `file_exists`,
  /// and `std::errc::invalid_argument` for a path with a zero byte.
  ///
  /// Cancel safety: a call that has started is waited for if it may create or truncate the file. Any other call is
  /// abandoned, and closes what it opens.
  static Task<Result<File>> open(std::string path, OpenOptions options = {});
  /// Takes ownership of `fd`, with its position and its flags. If the call fails or throws, the caller keeps `fd`.
  ///
  /// Errors: the system's, such as `std::errc::bad_file_descriptor`. Throws `UsageError` in a simulation.
  static Result<File> adopt(int fd);

  // These calls take an offset.

  /// Reads at `offset`, and neither uses nor moves the position. Gives how many bytes were read, which is less than the
  /// buffer's size only at the end of the file.
  ///
  /// Errors: `Errc::not_seekable` for a pipe or a terminal, and `std::errc::invalid_argument` for a range that ends
  /// past 2^63 - 1.
  Task<Result<std::size_t>> read_at(Buffer buffer ROUSE_LIFETIMEBOUND, std::uint64_t offset) const;
  /// Writes all of the bytes at `offset`, and neither uses nor moves the position. After a failure, a first part may
  /// have been written.
  ///
  /// Errors: as for `read_at`. Throws `UsageError` if the file was opened with `append`.
  Task<Result<void>> write_at(Bytes bytes ROUSE_LIFETIMEBOUND, std::uint64_t offset) const;
  template <detail::TemporaryBytes R>
  auto write_at(R&& bytes ROUSE_LIFETIMEBOUND, std::uint64_t offset) const {
    return detail::ViewsTemporary(write_at(Bytes(bytes), offset));
  }
  /// Sends `count` bytes from `offset` on to a socket with `sendfile(2)`, which does not copy them through the process.
  /// Gives how many bytes were sent, which is less than `count` only at the end of the file. The call never raises
  /// `SIGPIPE`. The socket refers to the page cache, so a later change to the file may still reach the peer.
  ///
  /// Errors: those of a write to the socket.
  ///
  /// Cancel safety: a cancelled call has sent an unknown first part of the bytes.
  Task<Result<std::uint64_t>> send_to(const ByteStream& socket, std::uint64_t offset = 0,
                                      std::uint64_t count = UINT64_MAX) const;

  // These calls use the position.

  /// Reads at the position, which is the kernel's, and so is shared with duplicates of the descriptor. Gives how many
  /// bytes were read, or 0 at the end of the file.
  ///
  /// Errors: `Errc::not_seekable` for a pipe or a terminal. Throws `UsageError` for an empty buffer, and if the file
  /// was opened with `direct`.
  ///
  /// Cancel safety: a cancelled call loses no byte, and is not waited for. The next read gets what arrives. The
  /// descriptor stays open until it has arrived.
  Task<Result<std::size_t>> read(Buffer buffer ROUSE_LIFETIMEBOUND) const;
  /// Writes at the position, and is ready once the kernel has all of the bytes. After a failure, a first part may have
  /// been written.
  ///
  /// Errors: `Errc::not_seekable` for a pipe or a terminal.
  Task<Result<void>> write_all(Bytes bytes ROUSE_LIFETIMEBOUND) const;
  template <detail::TemporaryBytes R>
  auto write_all(R&& bytes ROUSE_LIFETIMEBOUND) const {
    return detail::ViewsTemporary(write_all(Bytes(bytes)));
  }
  /// Does what `write_all` does, and gives the size of `bytes`.
  ///
  /// Errors: as for `write_all`.
  Task<Result<std::size_t>> write(Bytes bytes ROUSE_LIFETIMEBOUND) const;
  template <detail::TemporaryBytes R>
  auto write(R&& bytes ROUSE_LIFETIMEBOUND) const {
    return detail::ViewsTemporary(write(Bytes(bytes)));
  }
  /// Moves the position, and gives the new one.
  ///
  /// Errors: `Errc::not_seekable` for a pipe or a terminal, and `std::errc::invalid_argument` for a position before the
  /// start.
  Task<Result<std::uint64_t>> seek(std::int64_t offset, SeekFrom from = SeekFrom::start) const;
  /// Gives the position.
  ///
  /// Errors: as for `seek`.
  Task<Result<std::uint64_t>> position() const { return seek(0, SeekFrom::current); }

  // These calls concern the whole file.

  /// Ready once the bytes that were written are on the device.
  Task<Result<void>> sync() const;
  /// The size that `fstat(2)` reports, which is 0 for a device.
  Task<Result<std::uint64_t>> size() const;
  /// Cuts the file to `size` bytes, or extends it with zeros. The position stays where it is.
  Task<Result<void>> truncate(std::uint64_t size) const;

  // These functions make the file `Readable` and `Writable`, at its position. Each copy of a `File` keeps one waker for
  // each direction.

  Poll<Result<std::size_t>> poll_read(Context& cx, std::span<std::byte> buffer);
  /// Copies a first part of the bytes, and writes the copy in the background. Every later call on the file waits for
  /// that write. If the write fails, the next flush, `sync` or write at the position gives the error. Without such a
  /// call, the last copy's destructor waits, and gives the error to the handler for unhandled exceptions.
  Poll<Result<std::size_t>> poll_write(Context& cx, std::span<const std::byte> bytes);
  /// Ready once the kernel has all the bytes that `poll_write` has taken. Only `sync` puts them on the device.
  Poll<Result<void>> poll_flush(Context& cx);
  Poll<Result<void>> poll_shutdown(Context& cx) { return poll_flush(cx); }

  /// The file descriptor, or -1 if this `File` is simulated, was moved from or was never opened.
  int native_handle() const noexcept;

 private:
  static Result<File> with_stream(Result<std::shared_ptr<detail::FileStream>> stream);

  std::shared_ptr<detail::FileStream> stream_;
  // These hold the wakers of the stream's functions, and are made on first use. A copy starts without them, so two
  // tasks that poll two copies do not replace each other's.
  std::shared_ptr<detail::JobWait> read_wait_;
  std::shared_ptr<detail::JobWait> write_wait_;
};

}  // namespace rouse
