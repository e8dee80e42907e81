// The futures that the members of `TlsStream` return. They share the connection, so the stream may be moved or
// destroyed while they wait.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include <rouse/io/stream.hpp>

namespace rouse::detail {

class TlsConnection;

/// Ends the connection's use of its inner stream. Calls that are waiting, and all later calls, get `Errc::closed`.
void detach_inner_stream(TlsConnection& connection) noexcept;

/// The number of a future's latest poll, among all the polls in its direction, or 0 before the first. A gap shows that
/// another call has overlapped with the future.
using TlsTurn = std::uint64_t;

/// One future's use of a connection, as a `Readable` or a `Writable`.
class TlsRef {
 public:
  /// `purpose` is what a dump says that the future waits for.
  TlsRef(std::shared_ptr<TlsConnection> connection, const char* purpose) noexcept
      : connection_(std::move(connection)), purpose_(purpose) {}

  Poll<Result<void>> poll_handshake(Context& cx) const;
  Poll<Result<std::size_t>> poll_read(Context& cx, std::span<std::byte> buffer);
  Poll<Result<std::size_t>> poll_write(Context& cx, std::span<const std::byte> bytes);
  Poll<Result<void>> poll_flush(Context& cx);
  Poll<Result<void>> poll_shutdown(Context& cx);
  void describe(Inspector& inspector) const { inspector.waits_for(purpose_); }

 private:
  std::shared_ptr<TlsConnection> connection_;
  const char* purpose_;
  TlsTurn turn_ = 0;
};

class [[nodiscard("a future does nothing until it is awaited or spawned")]] TlsHandshake {
 public:
  explicit TlsHandshake(TlsRef stream) noexcept : stream_(std::move(stream)) {}

  Poll<Result<void>> poll(Context& cx) const { return stream_.poll_handshake(cx); }
  void describe(Inspector& inspector) const { stream_.describe(inspector); }

 private:
  TlsRef stream_;
};

/// One write, and then a flush.
class [[nodiscard("a future does nothing until it is awaited or spawned")]] TlsWrite {
 public:
  TlsWrite(TlsRef stream, Bytes bytes) noexcept : stream_(std::move(stream)), bytes_(bytes) {}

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
Poll<Result<void>> poll_write_and_flush(TlsRef& stream, Context& cx, std::span<const std::byte>& rest);
using TlsWriteAll = StreamCall<TlsRef, std::span<const std::byte>, poll_write_and_flush>;

/// As `Finish`, which would poll a copy of the `TlsRef`, and so lose its turn.
using TlsFinish = StreamCall<TlsRef, bool, poll_finish<TlsRef&>>;

}  // namespace rouse::detail
