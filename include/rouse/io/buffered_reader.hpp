#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <rouse/detail/io/read_ahead.hpp>
#include <rouse/io/stream.hpp>

namespace rouse {

/// Reads lines and messages from a stream, for one task at a time. A reader that is made from an lvalue refers to the
/// stream, and a reader that is made from an rvalue owns the stream. The reader must not be moved while a call is under
/// way.
///
/// Cancel safety: no call loses a byte, whether it is cancelled or fails. The next call sees all the bytes that had
/// arrived.
template <Readable S>
class BufferedReader {
 public:
  static constexpr std::size_t default_limit = std::size_t{64} * 1024;

  /// Makes a reader with an empty buffer. A call that would have to buffer much more than `limit` bytes fails with
  /// `Errc::too_long` instead.
  explicit BufferedReader(S&& stream, std::size_t limit = default_limit)
      : stream_(std::forward<S>(stream)), limit_(limit) {}

  /// A future of `Result<std::string>`: the next line, without its `\n` or `\r\n`. The last line may lack an ending.
  /// `limit` counts the line ending, and replaces the reader's limit for this call.
  ///
  /// Errors: `Errc::end_of_stream` after the last line, `Errc::too_long` beyond the limit, and the stream's.
  auto read_line(std::optional<std::size_t> limit = {}) ROUSE_LIFETIMEBOUND { return search("\n", limit, true); }

  /// A future of `Result<std::string>`: everything up to and including `delimiter`.
  ///
  /// Errors: `Errc::end_of_stream` if the stream ends before the delimiter, `Errc::too_long` beyond the limit, and the
  /// stream's. An empty delimiter throws `UsageError`.
  auto read_until(std::string_view delimiter, std::optional<std::size_t> limit = {}) ROUSE_LIFETIMEBOUND {
    if (delimiter.empty()) detail::throw_usage_error("read_until() was given an empty delimiter");
    return search(delimiter, limit, false);
  }
  auto read_until(char delimiter, std::optional<std::size_t> limit = {}) ROUSE_LIFETIMEBOUND {
    return search({&delimiter, 1}, limit, false);
  }

  /// A future of `Result<void>`, which fills `buffer` in one step once enough bytes have arrived.
  ///
  /// Errors: `Errc::end_of_stream` if the stream ends first, `Errc::too_long` for a buffer that is larger than the
  /// limit, and the stream's.
  auto read_exact(Buffer buffer ROUSE_LIFETIMEBOUND, std::optional<std::size_t> limit = {}) ROUSE_LIFETIMEBOUND {
    return detail::BufferedRead([this, buffer, most = limit.value_or(limit_)](Context& cx) {
      return ahead_.poll_exact(stream_, cx, buffer, most);
    });
  }

  /// A future of `Result<std::size_t>`: how many bytes were read, or 0 at the end of the stream.
  ///
  /// Errors: the stream's. An empty buffer throws `UsageError`.
  auto read(Buffer buffer ROUSE_LIFETIMEBOUND) noexcept ROUSE_LIFETIMEBOUND { return read_some(*this, buffer); }

  /// Reads more bytes into `buffered()`, for a parser of your own. This is a future of `Result<std::size_t>`: how many
  /// bytes came, or 0 at the end of the stream.
  ///
  /// Errors: `Errc::too_long` if the limit's worth of bytes is buffered already, and the stream's.
  auto fill() ROUSE_LIFETIMEBOUND {
    return detail::BufferedRead([this](Context& cx) -> Poll<Result<std::size_t>> {
      if (!cx.spend_budget()) return pending;
      return ahead_.poll_fill(stream_, cx, limit_);
    });
  }
  /// The bytes that have arrived and have not been consumed. The view is valid until the next call.
  std::string_view buffered() const noexcept ROUSE_LIFETIMEBOUND { return ahead_.bytes(); }
  /// Drops `count` bytes from the front of `buffered()`.
  ///
  /// Errors: throws `UsageError` if fewer are buffered.
  void consume(std::size_t count) { ahead_.consume(count); }

  /// Replaces the limit, for the calls that are made from now on.
  void set_limit(std::size_t limit) noexcept { limit_ = limit; }

  /// The inner stream. A read from it bypasses the bytes that are buffered.
  S& stream() noexcept { return stream_; }

  Poll<Result<std::size_t>> poll_read(Context& cx, std::span<std::byte> buffer) {
    return ahead_.poll_read(stream_, cx, buffer);
  }

 private:
  auto search(std::string_view delimiter, std::optional<std::size_t> limit, bool is_for_line) {
    detail::ReadAhead::Search state{std::string(delimiter), limit.value_or(limit_), is_for_line};
    return detail::BufferedRead(
        [this, state = std::move(state)](Context& cx) mutable { return ahead_.poll_until(stream_, cx, state); });
  }

  S stream_;
  std::size_t limit_;
  detail::ReadAhead ahead_;
};

template <class S>
BufferedReader(S&&) -> BufferedReader<S>;
template <class S>
BufferedReader(S&&, std::size_t) -> BufferedReader<S>;

}  // namespace rouse
