#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include <rouse/framing/codec.hpp>
#include <rouse/io/buffered_reader.hpp>

namespace rouse {

/// A `Stream` of the frames in a stream of bytes, for one task at a time. A reader that is made from an lvalue refers
/// to the bytes' stream, and a reader that is made from an rvalue owns it. The reader must not be moved while a call is
/// under way.
template <Readable S, Decoder Codec>
class FramedReader {
 public:
  using Item = Result<typename Codec::Frame>;

  /// The future of `next`.
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Next {
   public:
    explicit Next(FramedReader& reader) noexcept : reader_(&reader) {}
    Poll<std::optional<Item>> poll(Context& cx) { return reader_->poll_next(cx); }
    void describe(Inspector& inspector) const { inspector.waits_for("a frame"); }

   private:
    FramedReader* reader_;
  };

  FramedReader(S&& stream, Codec codec) : reader_(std::forward<S>(stream)), codec_(std::move(codec)) {}

  /// Gives the next frame as an `Item`, or `std::nullopt` if the bytes have ended between two frames.
  ///
  /// Errors: the stream's, the codec's, `Errc::too_long`, and `Errc::end_of_stream` for an end in mid-frame. No frame
  /// can be found after an error or an exception from the codec, so later calls give `std::nullopt`.
  ///
  /// Cancel safety: no byte is lost, and the next call goes on with the same frame.
  Next next() noexcept ROUSE_LIFETIMEBOUND { return Next(*this); }

  /// Gives the next item if the bytes that have been read already are enough for it, and otherwise `std::nullopt`. A
  /// server uses this to answer pipelined requests in one write.
  ///
  /// Errors: the codec's, and `Errc::too_long`.
  std::optional<Item> try_next() {
    while (!has_ended_) {
      // The codec sees nothing past the limit, or the outcome would depend on how many bytes had arrived at once.
      const std::size_t room = std::max(limit(), used_) - used_;
      const std::string_view allowed = reader_.buffered().substr(0, room);
      std::string_view rest = allowed;
      has_ended_ = true;  // in case the codec throws
      Decoded<typename Codec::Frame> decoded = codec_.decode(rest);
      if (!decoded) return Item(decoded.error());
      reader_.consume(allowed.size() - rest.size());
      used_ += allowed.size() - rest.size();
      has_ended_ = false;

      if (*decoded) {
        offset_ += std::exchange(used_, 0);
        return std::optional<Item>(std::in_place, std::in_place, **std::move(decoded));
      }
      if (rest.size() < allowed.size()) continue;
      if (rest.size() == room) return fail(Errc::too_long);
      break;
    }
    return std::nullopt;
  }

  /// How many bytes the frames so far have taken up. After an error, this is where the bad frame begins.
  std::uint64_t offset() const noexcept { return offset_; }

  /// The codec. It may be changed between two frames, and so may its limit.
  Codec& codec() noexcept { return codec_; }
  /// The bytes that follow the last frame, for a body that is no frame, or a change of protocol. Take bytes from it
  /// only after a call has given a frame. `next` sets its limit to the codec's, and to at least 64 KiB, so pass a
  /// limit of your own to a call such as `read_line`.
  BufferedReader<S>& reader() noexcept { return reader_; }

 private:
  Poll<std::optional<Item>> poll_next(Context& cx) {
    if (!cx.spend_budget()) return pending;
    for (;;) {
      if (std::optional<Item> item = try_next(); item || has_ended_) return item;
      reader_.set_limit(std::max(limit(), BufferedReader<S>::default_limit));
      Poll<Result<std::size_t>> answer = reader_.fill().poll(cx);
      if (answer.is_pending()) return pending;
      const Result<std::size_t> count = answer.take();
      if (!count) return fail(count.error());
      if (*count > 0) continue;
      if (used_ > 0 || !reader_.buffered().empty()) return fail(Errc::end_of_stream);
      has_ended_ = true;
    }
  }

  std::size_t limit() { return codec_.max_encoded_size(); }

  std::optional<Item> fail(std::error_code error) {
    has_ended_ = true;
    return Item(error);
  }

  BufferedReader<S> reader_;
  Codec codec_;
  std::size_t used_ = 0;  ///< How many bytes of the current frame the codec has used.
  std::uint64_t offset_ = 0;
  bool has_ended_ = false;
};

template <class S, class Codec>
FramedReader(S&&, Codec) -> FramedReader<S, Codec>;

}  // namespace rouse
