#pragma once

#include <cstddef>
#include <string>

#include <rouse/io/stream.hpp>

namespace rouse::detail {

/// The buffer of a `FramedWriter`: encoded frames that the stream has not taken yet.
class FrameQueue {
 public:
  std::size_t size() const noexcept { return bytes_.empty() ? 0 : bytes_.size() - sent_; }

  /// Appends all of the frame's bytes, or none.
  template <class Codec, class Frame>
  Result<void> push(Codec& codec, const Frame& frame) {
    const std::size_t size_before = bytes_.size();
    try {
      const Result<void> encoded = codec.encode(frame, bytes_);
      if (!encoded) bytes_.resize(size_before);
      return encoded;
    } catch (...) {
      bytes_.resize(size_before);
      throw;
    }
  }

  /// Ready once the stream has taken every byte.
  Poll<Result<void>> poll_write_out(WriterRef stream, Context& cx);
  /// Writes out the bytes, and then flushes the stream or shuts it down.
  Poll<Result<void>> poll_finish(WriterRef stream, Context& cx, bool shut_down);

 private:
  std::string bytes_;
  std::size_t sent_ = 0;  ///< How many bytes at the front of `bytes_` the stream has taken.
};

}  // namespace rouse::detail
