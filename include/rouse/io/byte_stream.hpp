#pragma once

#include <cstddef>
#include <span>

#include <rouse/coro/task.hpp>
#include <rouse/detail/io/handle.hpp>

namespace rouse {

/// What `TcpStream`, `UnixStream` and `AsyncFd` share. One task may read while another writes.
///
/// It may be made on any thread, joins the runtime that first polls it, and then works under any executor. A first poll
/// outside a runtime throws `UsageError`. Once that runtime is gone, calls fail with `Errc::runtime_gone`.
class ByteStream : public detail::Handle {
 public:
  using Handle::Handle;

  /// Gives how many bytes were read, and 0 at the end. An empty buffer throws `UsageError`, since its 0 would look like
  /// the end. If the connection has broken, one read fails with the cause, even if another call has reported it
  /// already. Later ones give 0.
  ///
  /// Cancel safety: a cancelled call has read nothing.
  detail::ReadSome<detail::Access> read(Buffer buffer) const { return {in(), buffer}; }
  /// Fills the buffer, or fails with `Errc::end_of_stream`. Cancel safety: what it had read is lost to later calls. A
  /// `BufferedReader` keeps it.
  detail::ReadExact<detail::Access> read_exact(Buffer buffer) const { return {in(), buffer}; }

  /// Gives how many bytes were taken. It never raises `SIGPIPE`, and leaves one that was pending before as it is.
  ///
  /// Cancel safety: a cancelled call has written nothing.
  detail::WriteSome<detail::Access> write(Bytes bytes) const { return {out(), bytes}; }
  /// Cancel safety: an unknown first part of the bytes has been written.
  detail::WriteAll<detail::Access> write_all(Bytes bytes) const { return {out(), bytes}; }

  /// `write` for any number of pieces, in one system call. Cancel safety: as `write`.
  Task<Result<std::size_t>> write_vectored(std::span<const Bytes> pieces) const;
  /// `write_all` for several pieces. Cancel safety: as `write_all`.
  Task<Result<void>> write_all_vectored(std::span<const Bytes> pieces) const;

  /// Half-close: the peer reads what was written and then the end. This side can still read, and may call this again.
  /// If the connection has broken it fails with the cause, such as `std::errc::connection_reset`, or with
  /// `std::errc::broken_pipe` if the peer had closed before. A pipe gives `std::errc::not_a_socket`: close that
  /// instead.
  Result<void> shutdown_write() const;

  // It is `Readable` and `Writable`. These keep one waker for each direction; the futures above keep their own.
  Poll<Result<std::size_t>> poll_read(Context& cx, std::span<std::byte> buffer);
  Poll<Result<std::size_t>> poll_write(Context& cx, std::span<const std::byte> bytes);
  Poll<Result<void>> poll_flush(Context&) noexcept { return Result<void>(); }
  Poll<Result<void>> poll_shutdown(Context&) const { return shutdown_write(); }

 protected:
  detail::Access in() const { return {descriptor(), detail::Direction::in}; }
  detail::Access out() const { return {descriptor(), detail::Direction::out}; }
};

}  // namespace rouse
