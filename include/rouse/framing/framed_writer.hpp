#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include <rouse/detail/framing/frame_queue.hpp>
#include <rouse/framing/codec.hpp>

namespace rouse {

/// Writes frames to a stream of bytes, for one task at a time. A writer that is made from an lvalue refers to the
/// stream, and a writer that is made from an rvalue owns it. The writer must not be moved while a call is under way.
/// Frames that are still queued when the writer is destroyed are lost.
///
/// Cancel safety: no call cuts a frame in two. What a cancelled call has not written stays queued, and the next call
/// writes it first.
template <Writable S, class Codec>
class FramedWriter {
 public:
  /// The future of `flush` and `shutdown_write`.
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Flush {
   public:
    Flush(FramedWriter& writer, bool shuts_down) noexcept : writer_(&writer), shuts_down_(shuts_down) {}
    Poll<Result<void>> poll(Context& cx) { return writer_->queue_.poll_finish(writer_->stream_, cx, shuts_down_); }
    void describe(Inspector& inspector) const { inspector.waits_for("a stream, to write frames"); }

   private:
    FramedWriter* writer_;
    bool shuts_down_;
  };

  /// The future of `send`.
  template <class Frame>
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Send {
   public:
    Send(FramedWriter& writer, Frame&& frame) : writer_(&writer), frame_(std::forward<Frame>(frame)) {}

    Poll<Result<void>> poll(Context& cx) {
      if (!is_queued_) {
        // The earlier frames go first, so that a loop of sends that time out cannot fill the memory.
        Poll<Result<void>> answer = writer_->queue_.poll_write_out(writer_->stream_, cx);
        if (writer_->buffered() > 0) return answer;
        if (!cx.spend_budget()) return pending;
        if (const Result<void> queued = writer_->queue(frame_); !queued) return queued;
        is_queued_ = true;
      }
      return writer_->flush().poll(cx);
    }
    void describe(Inspector& inspector) const { writer_->flush().describe(inspector); }

   private:
    FramedWriter* writer_;
    Frame frame_;
    bool is_queued_ = false;
  };

  FramedWriter(S&& stream, Codec codec) : stream_(std::forward<S>(stream)), codec_(std::move(codec)) {}

  /// A future of `Result<void>`, which queues the frame and flushes. The future refers to a frame that is an lvalue,
  /// and owns one that is an rvalue.
  ///
  /// Errors: the codec's and the stream's.
  ///
  /// Cancel safety: a cancelled call has queued the whole frame or none of it. To know which, use `queue` and `flush`.
  template <class Frame>
    requires Encoder<Codec, std::remove_cvref_t<Frame>>
  Send<Frame> send(Frame&& frame) ROUSE_LIFETIMEBOUND {
    return {*this, std::forward<Frame>(frame)};
  }

  /// Encodes the frame, and writes nothing yet. The queue has no limit, so flush when `buffered()` is large.
  ///
  /// Errors: the codec's. A frame that the codec refuses leaves the queue as it was.
  template <class Frame>
    requires Encoder<Codec, Frame>
  Result<void> queue(const Frame& frame) {
    return queue_.push(codec_, frame);
  }

  /// A future of `Result<void>`, which writes the queued frames and flushes the stream.
  ///
  /// Errors: the stream's.
  Flush flush() noexcept ROUSE_LIFETIMEBOUND { return {*this, false}; }
  /// A future of `Result<void>`, which flushes, and then tells the reader that no more frames follow.
  ///
  /// Errors: the stream's.
  Flush shutdown_write() noexcept ROUSE_LIFETIMEBOUND { return {*this, true}; }

  /// How many bytes wait for a flush.
  std::size_t buffered() const noexcept { return queue_.size(); }
  /// The codec.
  Codec& codec() noexcept { return codec_; }
  /// The inner stream. A write to it overtakes the frames that are queued.
  S& stream() noexcept { return stream_; }

 private:
  S stream_;
  Codec codec_;
  detail::FrameQueue queue_;
};

template <class S, class Codec>
FramedWriter(S&&, Codec) -> FramedWriter<S, Codec>;

}  // namespace rouse
