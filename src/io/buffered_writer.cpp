#include <rouse/io/buffered_writer.hpp>

#include <rouse/detail/core/assertion.hpp>

namespace rouse::detail {

Poll<Result<void>> WriteBehind::poll_empty(WriterRef stream, Context& cx) {
  if (held_.empty()) return Result<void>();
  ROUSE_ASSERT(sent_ < held_.size(), "the buffer is cleared as soon as all of its bytes are sent");
  ROUSE_ASSERT(held_.size() <= capacity_, "a write that exceeds the capacity bypasses the buffer");
  std::span<const std::byte> rest = std::span(held_).subspan(sent_);
  Poll<Result<void>> answer = poll_write_all(stream, cx, rest);
  sent_ = held_.size() - rest.size();
  if (rest.empty()) {
    held_.clear();
    sent_ = 0;
  }
  return answer;
}

Poll<Result<std::size_t>> WriteBehind::poll_write(WriterRef stream, Context& cx, std::span<const std::byte> bytes) {
  if (!cx.spend_budget()) return pending;
  if (held_.size() + bytes.size() > capacity_) {
    Poll<Result<void>> answer = poll_empty(stream, cx);
    if (answer.is_pending()) return pending;
    if (const Result<void> emptied = answer.take(); !emptied) return Result<std::size_t>(emptied.error());
    if (bytes.size() > capacity_) return stream.poll_write(cx, bytes);
  }
  held_.insert(held_.end(), bytes.begin(), bytes.end());
  return Result<std::size_t>(bytes.size());
}

Poll<Result<void>> WriteBehind::poll_finish(WriterRef stream, Context& cx, bool shut_down) {
  Poll<Result<void>> answer = poll_empty(stream, cx);
  if (!held_.empty()) return answer;
  return detail::poll_finish(stream, cx, shut_down);
}

}  // namespace rouse::detail
