#include <rouse/detail/framing/frame_queue.hpp>

#include <string_view>

namespace rouse::detail {
namespace {

/// An empty queue keeps this much storage, so that small frames need no allocation and an idle writer stays small.
constexpr std::size_t most_kept_for_frames = std::size_t{16} * 1024;

}  // namespace

Poll<Result<void>> FrameQueue::poll_write_out(WriterRef stream, Context& cx) {
  while (size() > 0) {
    if (!cx.spend_budget()) return pending;
    Poll<Result<std::size_t>> answer = stream.poll_write(cx, Bytes(std::string_view(bytes_).substr(sent_)));
    if (answer.is_pending()) {
      // If frames are queued as fast as the stream takes them, the queue never empties, and must not grow for that.
      if (sent_ > size()) bytes_.erase(0, std::exchange(sent_, 0));
      return pending;
    }
    const Result<std::size_t> count = answer.take();
    if (!count) return Result<void>(count.error());
    if (*count == 0) return Result<void>(Errc::closed);
    sent_ += *count;
  }
  sent_ = 0;
  bytes_.clear();
  if (bytes_.capacity() > most_kept_for_frames) bytes_.shrink_to_fit();
  return Result<void>();
}

Poll<Result<void>> FrameQueue::poll_finish(WriterRef stream, Context& cx, bool shut_down) {
  if (!cx.spend_budget()) return pending;
  Poll<Result<void>> answer = poll_write_out(stream, cx);
  if (size() > 0) return answer;
  return shut_down ? stream.poll_shutdown(cx) : stream.poll_flush(cx);
}

}  // namespace rouse::detail
