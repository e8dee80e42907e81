/// This process's standard input, output and error. Each may be a pipe, a socket, a terminal, a file or a device.
///
/// The streams buffer nothing, and never change the flags of a descriptor that other processes share. So any number of
/// them may be in use for one descriptor, together with C's and C++'s own streams. Like a socket, a stream registers
/// with the runtime that first polls it. If the descriptor is closed, or is not open in the stream's direction, every
/// call gives `std::errc::bad_file_descriptor`.
#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include <rouse/detail/io/standard_access.hpp>
#include <rouse/io/stream.hpp>

namespace rouse {

/// The stream that `standard_input` gives. Its futures may outlive it.
class StandardInput {
 public:
  /// A future of `Result<std::size_t>`: how many bytes were read, or 0 at the end of the input.
  ///
  /// Errors: the system's. An empty buffer throws `UsageError`, since its 0 would look like the end.
  ///
  /// Cancel safety: a cancelled call has read nothing, so the bytes are left for the next reader, in any process.
  detail::ReadSome<detail::StandardAccess> read(Buffer buffer ROUSE_LIFETIMEBOUND) const {
    return {access_.another(), buffer};
  }
  /// A future of `Result<void>`, which fills the buffer.
  ///
  /// Errors: `Errc::end_of_stream` if the input ends first, and those of `read`.
  ///
  /// Cancel safety: the bytes that a cancelled call had read are lost to later calls. A `BufferedReader` keeps them.
  detail::ReadExact<detail::StandardAccess> read_exact(Buffer buffer ROUSE_LIFETIMEBOUND) const {
    return {access_.another(), buffer};
  }

  /// Makes the stream `Readable`. This function keeps one waker, whereas each of the futures above keeps its own.
  Poll<Result<std::size_t>> poll_read(Context& cx, std::span<std::byte> buffer) {
    return access_.poll_read(cx, buffer);
  }

 private:
  friend StandardInput standard_input();

  explicit StandardInput(int fd) : access_(fd) {}

  detail::StandardAccess access_;
};

/// The stream that `standard_output` and `standard_error` give. Its futures may outlive it. The bytes that a write has
/// taken are with the kernel, so they need no flush, and survive `exit()` and a crash.
class StandardOutput {
 public:
  /// A future of `Result<std::size_t>`: how many bytes were written.
  ///
  /// Errors: the system's. If the reader has gone, the call fails with `std::errc::broken_pipe`, and raises no
  /// `SIGPIPE`.
  ///
  /// Cancel safety: a cancelled call has written nothing.
  detail::WriteSome<detail::StandardAccess> write(Bytes bytes ROUSE_LIFETIMEBOUND) const {
    return {access_.another(), bytes};
  }
  template <detail::TemporaryBytes R>
  auto write(R&& bytes ROUSE_LIFETIMEBOUND) const {
    return detail::ViewsTemporary(write(Bytes(bytes)));
  }
  /// A future of `Result<void>`, which writes all of the bytes.
  ///
  /// Errors: as for `write`.
  ///
  /// Cancel safety: a cancelled call has written an unknown first part of the bytes.
  detail::WriteAll<detail::StandardAccess> write_all(Bytes bytes ROUSE_LIFETIMEBOUND) const {
    return {access_.another(), bytes};
  }
  template <detail::TemporaryBytes R>
  auto write_all(R&& bytes ROUSE_LIFETIMEBOUND) const {
    return detail::ViewsTemporary(write_all(Bytes(bytes)));
  }

  /// Makes the stream `Writable`. This function keeps one waker, whereas each of the futures above keeps its own.
  Poll<Result<std::size_t>> poll_write(Context& cx, std::span<const std::byte> bytes) {
    return access_.poll_write(cx, bytes);
  }
  Poll<Result<void>> poll_flush(Context&) noexcept { return Result<void>(); }
  /// Does nothing, because the descriptor belongs to the whole process.
  Poll<Result<void>> poll_shutdown(Context&) noexcept { return Result<void>(); }

 private:
  friend StandardOutput standard_output();
  friend StandardOutput standard_error();

  explicit StandardOutput(int fd) : access_(fd) {}

  detail::StandardAccess access_;
};

/// Opens a stream on whatever descriptor 0 is now. Any thread may call this. Each call opens a descriptor, so keep the
/// stream for as long as you use it.
///
/// Errors: throws `UsageError` in a simulation.
StandardInput standard_input();
/// As `standard_input`, for descriptor 1. It works in a simulation too, where a write takes no time and never fails.
StandardOutput standard_output();
/// As `standard_output`, for descriptor 2.
StandardOutput standard_error();

}  // namespace rouse
