#pragma once

#include <cstddef>
#include <span>

#include <rouse/coro/task.hpp>
#include <rouse/detail/io/handle.hpp>

namespace rouse {

/// The base class of `StreamSocket` and `AsyncFd`. One task may read while another writes.
///
/// A stream may be made on any thread. It registers with the runtime that first polls it, and then works under any
/// executor.
///
/// Errors: `Errc::closed` after `close`, `Errc::runtime_gone` once the stream's runtime is gone, and
/// `Errc::too_many_watches` if epoll can take no more descriptors. A first poll outside a runtime throws `UsageError`.
class ByteStream : public detail::Handle {
 public:
  using Handle::Handle;

  /// A future of `Result<std::size_t>`: how many bytes were read, or 0 at the end of the stream.
  ///
  /// Errors: if the connection has broken, one read fails with the cause, such as `std::errc::connection_reset`, even
  /// if another call has reported the cause already. Later reads give 0. An empty buffer throws `UsageError`, since its
  /// 0 would look like the end.
  ///
  /// Cancel safety: a cancelled call has read nothing.
  detail::ReadSome<detail::Access> read(Buffer buffer ROUSE_LIFETIMEBOUND) const { return {in(), buffer}; }
  /// A future of `Result<void>`, which fills the buffer.
  ///
  /// Errors: `Errc::end_of_stream` if the stream ends first, and those of `read`.
  ///
  /// Cancel safety: the bytes that a cancelled call had read are lost to later calls. A `BufferedReader` keeps them.
  detail::ReadExact<detail::Access> read_exact(Buffer buffer ROUSE_LIFETIMEBOUND) const { return {in(), buffer}; }

  /// A future of `Result<std::size_t>`: how many bytes were written. A write never raises `SIGPIPE`, and a `SIGPIPE`
  /// that was pending before stays pending.
  ///
  /// Errors: the system's, such as `std::errc::broken_pipe` or `connection_reset`.
  ///
  /// Cancel safety: a cancelled call has written nothing.
  detail::WriteSome<detail::Access> write(Bytes bytes ROUSE_LIFETIMEBOUND) const { return {out(), bytes}; }
  template <detail::TemporaryBytes R>
  auto write(R&& bytes ROUSE_LIFETIMEBOUND) const {
    return detail::ViewsTemporary(write(Bytes(bytes)));
  }
  /// A future of `Result<void>`, which writes all of the bytes.
  ///
  /// Errors: as for `write`.
  ///
  /// Cancel safety: a cancelled call has written an unknown first part of the bytes.
  detail::WriteAll<detail::Access> write_all(Bytes bytes ROUSE_LIFETIMEBOUND) const { return {out(), bytes}; }
  template <detail::TemporaryBytes R>
  auto write_all(R&& bytes ROUSE_LIFETIMEBOUND) const {
    return detail::ViewsTemporary(write_all(Bytes(bytes)));
  }

  /// `write` for any number of pieces, in one system call.
  ///
  /// Errors: as for `write`.
  ///
  /// Cancel safety: as for `write`.
  Task<Result<std::size_t>> write_vectored(std::span<const Bytes> pieces ROUSE_LIFETIMEBOUND) const;
  /// `write_all` for several pieces.
  ///
  /// Errors: as for `write`.
  ///
  /// Cancel safety: as for `write_all`.
  Task<Result<void>> write_all_vectored(std::span<const Bytes> pieces ROUSE_LIFETIMEBOUND) const;

  /// Half-closes the connection: the peer reads what was written, and then the end of the stream. This side can still
  /// read, and may call `shutdown_write` again.
  ///
  /// Errors: if the connection has broken, the call fails with the cause, such as `std::errc::connection_reset`, or
  /// with `std::errc::broken_pipe` if the peer had closed before. On a pipe the call fails with
  /// `std::errc::not_a_socket`: close the pipe instead.
  Result<void> shutdown_write() const;

  /// Ready when a read would not wait: there are bytes, an end or an error. Each call asks `poll(2)`, so the answer is
  /// right however much other code has read through `native_handle`.
  ///
  /// Cancel safety: a cancelled call has no effect.
  Task<Result<void>> readable() const;
  /// Ready when a write would not wait.
  ///
  /// Cancel safety: a cancelled call has no effect.
  Task<Result<void>> writable() const;

  // These functions make the stream `Readable` and `Writable`. They keep one waker for each direction, whereas each of
  // the futures above keeps its own waker.
  Poll<Result<std::size_t>> poll_read(Context& cx, std::span<std::byte> buffer);
  Poll<Result<std::size_t>> poll_write(Context& cx, std::span<const std::byte> bytes);
  Poll<Result<void>> poll_flush(Context&) noexcept { return Result<void>(); }
  Poll<Result<void>> poll_shutdown(Context&) const { return shutdown_write(); }

 protected:
  friend class File;

  detail::Access in() const { return {descriptor(), detail::Direction::in}; }
  detail::Access out() const { return {descriptor(), detail::Direction::out}; }
};

}  // namespace rouse
