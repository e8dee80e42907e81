/// A codec turns bytes into frames, and frames into bytes. It never waits, and never sees the stream.
#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <rouse/core/result.hpp>

namespace rouse {

/// What `decode` gives: a frame, `std::nullopt` if more bytes are needed, or an error.
template <class Frame>
using Decoded = Result<std::optional<Frame>>;

/// A codec that a `FramedReader` can use. `decode` gets the bytes that have arrived, which may be none, and removes
/// from their front the bytes that it has used. It may use a part of a frame, and keep its progress in a member. The
/// reader waits for more bytes only after a call that has used none.
///
/// `max_encoded_size` is the most bytes that one frame may take up in the stream. The reader enforces that limit.
template <class C>
concept Decoder = requires(C& codec, std::string_view& bytes) {
  typename C::Frame;
  { codec.decode(bytes) } -> std::same_as<Decoded<typename C::Frame>>;
  { codec.max_encoded_size() } -> std::convertible_to<std::size_t>;
};

/// A codec that a `FramedWriter` can use. `encode` appends the bytes of `frame` to `out`. If it fails or throws, the
/// writer drops what it had appended.
template <class C, class Frame>
concept Encoder = requires(C& codec, const Frame& frame, std::string& out) {
  { codec.encode(frame, out) } -> std::same_as<Result<void>>;
};

}  // namespace rouse
