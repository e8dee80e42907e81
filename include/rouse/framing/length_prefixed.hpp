#pragma once

#include <bit>
#include <cstddef>
#include <string>
#include <string_view>

#include <rouse/framing/codec.hpp>
#include <rouse/io/bytes.hpp>

namespace rouse {

/// The options of `LengthPrefixed`.
struct LengthPrefixOptions {
  /// The size of the longest frame, without its prefix. It is lowered to what the prefix can count.
  std::size_t limit = std::size_t{1} << 20;
  /// The size of the prefix, from 1 to 8 bytes.
  std::size_t prefix_size = 4;
  std::endian byte_order = std::endian::big;
};

/// A codec for frames that each follow their length. The length does not count the prefix itself.
class LengthPrefixed {
 public:
  using Frame = std::string;

  LengthPrefixed() : LengthPrefixed(LengthPrefixOptions()) {}
  /// Makes a codec with other options than the defaults.
  ///
  /// Errors: throws `UsageError` for a limit of 0, or a prefix of less than 1 or more than 8 bytes.
  explicit LengthPrefixed(const LengthPrefixOptions& options);

  /// Takes the first frame from `bytes`, as a `Decoder` does.
  ///
  /// Errors: `Errc::too_long` as soon as a prefix announces more than the limit.
  Decoded<Frame> decode(std::string_view& bytes) const;
  /// Appends the prefix and the frame to `out`.
  ///
  /// Errors: `Errc::too_long` for a frame that is longer than the limit.
  Result<void> encode(Bytes frame, std::string& out) const;
  /// The limit plus the size of the prefix.
  std::size_t max_encoded_size() const noexcept { return options_.prefix_size + options_.limit; }

 private:
  /// How far the length is shifted to give the byte at `index` of the prefix.
  std::size_t shift_of(std::size_t index) const noexcept;

  LengthPrefixOptions options_;
};

}  // namespace rouse
