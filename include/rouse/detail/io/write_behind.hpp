#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <rouse/io/stream.hpp>

namespace rouse::detail {

/// The buffer of a `BufferedWriter`: the bytes that the user has written, and that the stream has not yet taken.
class WriteBehind {
 public:
  explicit WriteBehind(std::size_t capacity) noexcept : capacity_(capacity) {}

  std::size_t size() const noexcept { return held_.empty() ? 0 : held_.size() - sent_; }
  Poll<Result<std::size_t>> poll_write(WriterRef stream, Context& cx, std::span<const std::byte> bytes);
  /// Writes out the buffered bytes, and then flushes the stream or shuts it down.
  Poll<Result<void>> poll_finish(WriterRef stream, Context& cx, bool shut_down);

 private:
  /// Writes out the buffered bytes.
  Poll<Result<void>> poll_empty(WriterRef stream, Context& cx);

  std::vector<std::byte> held_;
  std::size_t sent_ = 0;  ///< How many bytes at the front of `held_` the stream has taken.
  std::size_t capacity_;
};

}  // namespace rouse::detail
