// The futures that the members of `TlsStream` return. They refer to the connection, which stays in place when the
// stream is moved.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include <rouse/io/stream.hpp>

namespace rouse::detail {

class TlsConnection;

/// A connection as a `Readable` and a `Writable`.
class TlsRef {
 public:
  /// `purpose` is what a dump says that the future waits for.
  TlsRef(TlsConnection& connection, const char* purpose) noexcept : connection_(&connection), purpose_(purpose) {}

  Poll<Result<void>> poll_handshake(Context& cx) const;
  Poll<Result<std::size_t>> poll_read(Context& cx, std::span<std::byte> buffer) const;
  Poll<Result<std::size_t>> poll_write(Context& cx, std::span<const std::byte> bytes) const;
  Poll<Result<void>> poll_flush(Context& cx) const;
  Poll<Result<void>> poll_shutdown(Context& cx) const;
  void describe(Inspector& inspector) const { inspector.waits_for(purpose_); }

 private:
  TlsConnection* connection_;
  const char* purpose_;
};

class [[nodiscard("a future does nothing until it is awaited or spawned")]] TlsHandshake {
 public:
  explicit TlsHandshake(TlsRef stream) noexcept : stream_(stream) {}

  Poll<Result<void>> poll(Context& cx) const { return stream_.poll_handshake(cx); }
  void describe(Inspector& inspector) const { stream_.describe(inspector); }

 private:
  TlsRef stream_;
};

/// One write, and then a flush.
class [[nodiscard("a future does nothing until it is awaited or spawned")]] TlsWrite {
 public:
  TlsWrite(TlsRef stream, Bytes bytes) noexcept : stream_(stream), bytes_(bytes) {}

  Poll<Result<std::size_t>> poll(Context& cx);
  /// Bytes that have been encrypted cannot be taken back, so the drain reports them as written.
  Drain<Result<std::size_t>> poll_cancel(Context& cx) const;
  void describe(Inspector& inspector) const { stream_.describe(inspector); }

 private:
  TlsRef stream_;
  Bytes bytes_;
  std::optional<std::size_t> taken_;
};

/// Writes until `rest` is empty, and then flushes.
Poll<Result<void>> poll_write_and_flush(TlsRef stream, Context& cx, std::span<const std::byte>& rest);
using TlsWriteAll = StreamCall<TlsRef, std::span<const std::byte>, poll_write_and_flush>;

}  // namespace rouse::detail
