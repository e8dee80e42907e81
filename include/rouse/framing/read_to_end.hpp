#pragma once

#include <cstddef>
#include <string>

#include <rouse/io/stream.hpp>

namespace rouse {

/// The future of `read_to_end`.
class [[nodiscard("a future does nothing until it is awaited or spawned")]] ReadToEnd {
 public:
  ReadToEnd(ReaderRef stream, std::size_t limit) noexcept : stream_(stream), limit_(limit) {}

  Poll<Result<std::string>> poll(Context& cx);
  void describe(Inspector& inspector) const { stream_.describe(inspector); }

 private:
  void make_room();

  ReaderRef stream_;
  std::size_t limit_;
  std::string text_;  ///< The first `size_` bytes have been read, and the rest is room for the next read.
  std::size_t size_ = 0;
};

/// Reads until the stream ends. This is a future of `Result<std::string>`. Memory is taken as the bytes arrive, so a
/// generous limit costs nothing.
///
/// Errors: `Errc::too_long` as soon as the call has read one byte more than `limit`, and the stream's.
///
/// Cancel safety: the bytes that a call had read are lost if it is cancelled or fails. To keep one call across the
/// iterations of a `select` loop, pass it with `borrow`.
inline ReadToEnd read_to_end(ReaderRef stream ROUSE_LIFETIMEBOUND, std::size_t limit) noexcept {
  return {stream, limit};
}

}  // namespace rouse
