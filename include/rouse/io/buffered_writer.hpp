#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include <rouse/detail/io/write_behind.hpp>
#include <rouse/io/stream.hpp>

namespace rouse {

/// Gathers small writes into large ones, for one task at a time. A writer that is made from an lvalue refers to the
/// stream, and a writer that is made from an rvalue owns the stream. A destructor cannot wait, so await `flush()`
/// first: bytes that are still buffered when the writer is destroyed are lost.
template <Writable S>
class BufferedWriter {
 public:
  static constexpr std::size_t default_capacity = std::size_t{8} * 1024;

  explicit BufferedWriter(S&& stream, std::size_t capacity = default_capacity)
      : stream_(std::forward<S>(stream)), behind_(capacity) {}

  /// A future of `Result<std::size_t>`: how many bytes the writer took.
  ///
  /// Errors: the stream's.
  ///
  /// Cancel safety: a cancelled call has taken none of the bytes.
  auto write(Bytes bytes ROUSE_LIFETIMEBOUND) noexcept ROUSE_LIFETIMEBOUND { return write_some(*this, bytes); }
  /// A future of `Result<void>`, which writes all of `bytes`.
  ///
  /// Errors: the stream's.
  ///
  /// Cancel safety: if the bytes fit in the capacity, a cancelled call has taken all of them or none. If they do not
  /// fit, a first part may have been written.
  auto write_all(Bytes bytes ROUSE_LIFETIMEBOUND) noexcept ROUSE_LIFETIMEBOUND {
    return rouse::write_all(*this, bytes);
  }
  /// A future of `Result<void>`, which writes out the buffered bytes and flushes the stream.
  ///
  /// Errors: the stream's.
  ///
  /// Cancel safety: the bytes that were not written out yet stay in the buffer.
  auto flush() noexcept ROUSE_LIFETIMEBOUND { return rouse::flush(*this); }
  /// A future of `Result<void>`, which flushes and then tells the reader that no more bytes follow.
  ///
  /// Errors: the stream's.
  ///
  /// Cancel safety: as for `flush`.
  auto shutdown_write() noexcept ROUSE_LIFETIMEBOUND { return rouse::shutdown_write(*this); }

  /// How many bytes wait for a flush.
  std::size_t buffered() const noexcept { return behind_.size(); }
  /// The inner stream. A write to it overtakes the bytes that are buffered.
  S& stream() noexcept { return stream_; }

  Poll<Result<std::size_t>> poll_write(Context& cx, std::span<const std::byte> bytes) {
    return behind_.poll_write(stream_, cx, bytes);
  }
  Poll<Result<void>> poll_flush(Context& cx) { return behind_.poll_finish(stream_, cx, false); }
  Poll<Result<void>> poll_shutdown(Context& cx) { return behind_.poll_finish(stream_, cx, true); }

 private:
  S stream_;
  detail::WriteBehind behind_;
};

template <class S>
BufferedWriter(S&&) -> BufferedWriter<S>;
template <class S>
BufferedWriter(S&&, std::size_t) -> BufferedWriter<S>;

}  // namespace rouse
