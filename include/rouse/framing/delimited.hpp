#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <rouse/framing/codec.hpp>
#include <rouse/io/bytes.hpp>

namespace rouse {

/// A codec for frames that each end in a delimiter. The delimiter is not part of the frame.
class Delimited {
 public:
  using Frame = std::string;

  static constexpr std::size_t default_limit = std::size_t{64} * 1024;

  /// Makes the codec. `limit` is the size of the longest frame.
  ///
  /// Errors: throws `UsageError` for an empty delimiter, or a limit of 0.
  explicit Delimited(std::string delimiter, std::size_t limit = default_limit);
  explicit Delimited(char delimiter, std::size_t limit = default_limit) : Delimited(std::string(1, delimiter), limit) {}

  /// Takes the first frame from `bytes`, as a `Decoder` does.
  ///
  /// Errors: `Errc::too_long` as soon as a frame is known to be longer than the limit.
  Decoded<Frame> decode(std::string_view& bytes);
  /// Appends the frame and the delimiter to `out`.
  ///
  /// Errors: `Errc::too_long`, or `Errc::delimiter_in_frame` if a reader would end the frame too early.
  Result<void> encode(Bytes frame, std::string& out) const;
  /// The limit plus the size of the delimiter.
  std::size_t max_encoded_size() const noexcept { return limit_ + delimiter_.size(); }

 private:
  std::string delimiter_;
  std::size_t limit_;
  /// No delimiter begins in this many bytes at the front, so a frame that trickles in is searched only once.
  std::size_t searched_ = 0;
};

}  // namespace rouse
