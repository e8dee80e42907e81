#include <rouse/framing/read_to_end.hpp>

#include <algorithm>
#include <utility>

namespace rouse {
namespace {

/// A short stream needs one allocation, of at least this size.
constexpr std::size_t first_text_capacity = 256;
/// A string zeroes the room for a read. Zeroing all of its capacity would touch pages that may never be needed.
constexpr std::size_t largest_text_room = std::size_t{64} * 1024;

}  // namespace

Poll<Result<std::string>> ReadToEnd::poll(Context& cx) {
  using Text = Result<std::string>;
  while (size_ <= limit_) {
    if (!cx.spend_budget()) return pending;  // a user's own streams may spend no budget
    if (size_ == text_.size()) make_room();
    Poll<Result<std::size_t>> reading = stream_.poll_read(cx, Buffer(text_).subspan(size_));
    if (reading.is_pending()) return pending;
    const Result<std::size_t> count = reading.take();
    if (!count) return Text(count.error());
    if (*count == 0) {
      text_.resize(size_);
      return Text(std::move(text_));
    }
    size_ += *count;
  }
  return Text(Errc::too_long);
}

void ReadToEnd::make_room() {
  // One byte past the limit tells a stream that is too long from one that ends there.
  const std::size_t most = std::min(limit_, text_.max_size()) + 1;
  // The capacities are halves of the last one, so that the string doubles each time and ends exactly at the limit.
  std::size_t capacity = most;
  while (capacity / 2 > std::max(size_, first_text_capacity)) capacity /= 2;
  text_.reserve(capacity);
  text_.resize(std::min(capacity, size_ + largest_text_room));
}

}  // namespace rouse
