#include <rouse/io/copy.hpp>

#include <algorithm>

namespace rouse {
namespace {

/// The buffer doubles whenever a read fills it, so a busy copy makes few system calls. An idle copy frees its buffer.
constexpr std::size_t first_copy_buffer = 512;
constexpr std::size_t largest_copy_buffer = std::size_t{64} * 1024;

}  // namespace

Poll<Result<std::uint64_t>> Copy::poll(Context& cx) {
  using Total = Result<std::uint64_t>;
  while (!at_end_) {
    Poll<Result<void>> writing = detail::poll_write_all(to_, cx, unwritten_);
    if (writing.is_pending()) return pending;
    if (const Result<void> written = writing.take(); !written) return Total(written.error());

    if (!cx.spend_budget()) return pending;  // a user's own streams may spend no budget
    if (std::exchange(filled_buffer_, false) && buffer_size_ < largest_copy_buffer) {
      buffer_size_ = std::max(2 * buffer_size_, first_copy_buffer);
      buffer_.reset();
    }
    if (!buffer_) buffer_ = std::make_unique_for_overwrite<std::byte[]>(buffer_size_);  // NOLINT(*-avoid-c-arrays)
    Poll<Result<std::size_t>> reading = from_.poll_read(cx, {buffer_.get(), buffer_size_});
    if (reading.is_pending()) {
      buffer_.reset();
      break;
    }
    const Result<std::size_t> count = reading.take();
    if (!count) return Total(count.error());
    unwritten_ = {buffer_.get(), *count};
    total_ += *count;
    filled_buffer_ = *count == buffer_size_;
    at_end_ = *count == 0;
    needs_flush_ = true;
  }

  if (needs_flush_) {
    Poll<Result<void>> flushing = to_.poll_flush(cx);
    if (flushing.is_pending()) return pending;
    if (const Result<void> flushed = flushing.take(); !flushed) return Total(flushed.error());
    needs_flush_ = false;
  }
  if (!at_end_) return pending;
  return Total(total_);
}

}  // namespace rouse
