#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include <rouse/coro/task.hpp>
#include <rouse/io/stream.hpp>

namespace rouse {
namespace detail {
class MemoryPipe;
}

/// One end of a connection in memory, from `duplex`. It needs no runtime. One task may read while another writes, on
/// any threads. Several readers, or several writers, need a `Mutex`: a future throws `UsageError` if another read, or
/// another write, is polled before the future has ended.
///
/// The stream may be moved at any time, and a future that outlives it fails with `Errc::closed`.
///
/// Errors: `Errc::closed` after `close`.
class DuplexStream {
 public:
  /// Makes an empty stream, whose reads, writes and shutdowns throw `UsageError`. A move leaves such a stream behind.
  DuplexStream() noexcept = default;
  DuplexStream(DuplexStream&&) noexcept = default;
  DuplexStream& operator=(DuplexStream&& other) noexcept;
  ~DuplexStream() { close(); }

  /// Gives how many bytes were read, or 0 at the end of the stream.
  ///
  /// Errors: an empty buffer throws `UsageError`, since its 0 would look like the end.
  ///
  /// Cancel safety: a cancelled call has read nothing.
  Task<Result<std::size_t>> read(Buffer buffer ROUSE_LIFETIMEBOUND) const;
  /// Fills the buffer.
  ///
  /// Errors: `Errc::end_of_stream` if the stream ends first.
  ///
  /// Cancel safety: the bytes that a cancelled call had read are lost to later calls. A `BufferedReader` keeps them.
  Task<Result<void>> read_exact(Buffer buffer ROUSE_LIFETIMEBOUND) const;

  /// Waits until there is room, and gives how many bytes were written.
  ///
  /// Errors: `std::errc::broken_pipe` after `shutdown_write`, or once the peer has closed.
  ///
  /// Cancel safety: a cancelled call has written nothing.
  Task<Result<std::size_t>> write(Bytes bytes ROUSE_LIFETIMEBOUND) const;
  template <detail::TemporaryBytes R>
  auto write(R&& bytes ROUSE_LIFETIMEBOUND) const {
    return detail::ViewsTemporary(write(Bytes(bytes)));
  }
  /// Writes all of the bytes.
  ///
  /// Errors: as for `write`.
  ///
  /// Cancel safety: a cancelled call has written an unknown first part of the bytes.
  Task<Result<void>> write_all(Bytes bytes ROUSE_LIFETIMEBOUND) const;
  template <detail::TemporaryBytes R>
  auto write_all(R&& bytes ROUSE_LIFETIMEBOUND) const {
    return detail::ViewsTemporary(write_all(Bytes(bytes)));
  }

  /// Half-closes the connection: the peer reads what was written, and then the end of the stream. This side can still
  /// read, and may call `shutdown_write` again.
  Result<void> shutdown_write() const;
  /// Shuts down writing, and drops the bytes that this side has not read. The peer's writes then fail with
  /// `std::errc::broken_pipe`. This side's calls, including those that are waiting, fail with `Errc::closed`.
  void close() const noexcept;

  // These functions make the stream `Readable` and `Writable`. They keep one waker for each direction.
  Poll<Result<std::size_t>> poll_read(Context& cx, std::span<std::byte> buffer) const;
  Poll<Result<std::size_t>> poll_write(Context& cx, std::span<const std::byte> bytes) const;
  Poll<Result<void>> poll_flush(Context& cx) const;
  Poll<Result<void>> poll_shutdown(Context&) const { return shutdown_write(); }

 private:
  friend std::pair<DuplexStream, DuplexStream> duplex(std::size_t capacity);

  DuplexStream(std::shared_ptr<detail::MemoryPipe> in, std::shared_ptr<detail::MemoryPipe> out) noexcept
      : in_(std::move(in)), out_(std::move(out)) {}

  std::shared_ptr<detail::MemoryPipe> in_;
  std::shared_ptr<detail::MemoryPipe> out_;
};

/// Makes two connected streams: each reads what the other writes. A write waits while its direction holds `capacity`
/// unread bytes. Memory is taken as bytes are written, and freed as they are read.
///
/// Errors: a capacity of 0 throws `UsageError`.
[[nodiscard]] std::pair<DuplexStream, DuplexStream> duplex(std::size_t capacity);

}  // namespace rouse
