#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <rouse/io/stream.hpp>

namespace rouse {

/// The first bytes of another stream, from `take`, for one task at a time. The reader must not be moved while a call is
/// under way.
template <Readable S>
class LimitedReader {
 public:
  LimitedReader(S&& stream, std::uint64_t count) : stream_(std::forward<S>(stream)), remaining_(count) {}

  /// A future of `Result<std::size_t>`: how many bytes were read, or 0 at the limit or at the end of the inner stream.
  ///
  /// Errors: the stream's. An empty buffer throws `UsageError`.
  ///
  /// Cancel safety: a cancelled call has read nothing.
  auto read(Buffer buffer ROUSE_LIFETIMEBOUND) noexcept ROUSE_LIFETIMEBOUND { return read_some(*this, buffer); }

  /// How many more bytes may be read. If this is not 0 after a read has given 0, the inner stream has ended early.
  std::uint64_t remaining() const noexcept { return remaining_; }

  /// The inner stream. A read from it does not count towards the limit.
  S& stream() noexcept { return stream_; }

  Poll<Result<std::size_t>> poll_read(Context& cx, std::span<std::byte> buffer) {
    if (buffer.empty()) throw UsageError("a read was given an empty buffer, whose 0 bytes would look like the end");
    if (remaining_ == 0) {
      if (!cx.spend_budget()) return pending;
      return std::size_t{0};
    }
    const auto most = static_cast<std::size_t>(std::min<std::uint64_t>(buffer.size(), remaining_));
    Poll<Result<std::size_t>> reading = stream_.poll_read(cx, buffer.first(most));
    if (reading.is_pending()) return pending;
    const Result<std::size_t> count = reading.take();
    remaining_ -= count.value_or(0);
    return count;
  }

 private:
  S stream_;
  std::uint64_t remaining_;
};

/// Returns a `Readable` that ends after `count` bytes of `stream`, and never reads further. It refers to a stream that
/// is passed as an lvalue, and owns one that is passed as an rvalue.
template <Readable S>
[[nodiscard]] LimitedReader<S> take(S&& stream, std::uint64_t count) {
  return {std::forward<S>(stream), count};
}

}  // namespace rouse
