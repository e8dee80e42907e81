#include <rouse/io/buffered_reader.hpp>

#include <algorithm>
#include <cstring>
#include <rouse/detail/core/assertion.hpp>

#include "io/stream_errors.hpp"

namespace rouse::detail {
namespace {

/// The storage doubles whenever a read fills it, so a quiet connection uses little memory and a busy connection makes
/// few system calls. Past the usual size, the storage grows only for a message that needs more.
constexpr std::size_t first_read_ahead = 256;
constexpr std::size_t usual_read_ahead = std::size_t{16} * 1024;

}  // namespace

void ReadAhead::swap(ReadAhead& other) noexcept {
  storage_.swap(other.storage_);
  std::swap(begin_, other.begin_);
  std::swap(end_, other.end_);
  std::swap(consumed_, other.consumed_);
  std::swap(size_before_idle_, other.size_before_idle_);
}

void ReadAhead::consume(std::size_t count) {
  if (count > bytes().size()) throw_usage_error("consume() was asked to drop more bytes than are buffered");
  begin_ += count;
  consumed_ += count;
}

Poll<Result<std::size_t>> ReadAhead::poll_fill(ReaderRef stream, Context& cx, std::size_t room) {
  ROUSE_ASSERT(begin_ <= end_ && end_ <= storage_.size(), "the buffered bytes lie within the storage");
  const std::size_t held = bytes().size();
  if (held >= room) return Result<std::size_t>(Errc::too_long);
  const bool is_full = end_ == storage_.size();
  if (is_full || held == 0) {
    if (held > 0) std::memmove(storage_.data(), bytes().data(), held);
    begin_ = 0;
    end_ = held;
  }
  if (is_full && (storage_.size() < usual_read_ahead || held > storage_.size() / 2)) {
    storage_.resize(std::max({2 * storage_.size(), first_read_ahead, size_before_idle_}));
  }

  const std::span<char> free = std::span(storage_).subspan(end_, std::min(storage_.size() - end_, room - held));
  Poll<Result<std::size_t>> answer = stream.poll_read(cx, std::as_writable_bytes(free));
  if (answer.is_pending()) {
    if (held == 0) size_before_idle_ = std::min(std::exchange(storage_, {}).size(), usual_read_ahead);
    return pending;
  }
  const Result<std::size_t> count = answer.take();
  end_ += count.value_or(0);
  return count;
}

Poll<Result<std::size_t>> ReadAhead::poll_read(ReaderRef stream, Context& cx, std::span<std::byte> buffer) {
  if (!cx.spend_budget()) return pending;
  refuse_empty_buffer(buffer);
  if (bytes().empty()) {
    if (buffer.size() >= usual_read_ahead) return stream.poll_read(cx, buffer);
    Poll<Result<std::size_t>> answer = poll_fill(stream, cx, usual_read_ahead);
    if (bytes().empty()) return answer;
  }
  const std::size_t count = std::min(buffer.size(), bytes().size());
  std::memcpy(buffer.data(), bytes().data(), count);
  consume(count);
  return Result<std::size_t>(count);
}

Poll<Result<void>> ReadAhead::poll_exact(ReaderRef stream, Context& cx, std::span<std::byte> buffer,
                                         std::size_t limit) {
  if (!cx.spend_budget()) return pending;
  if (buffer.size() > limit) return Result<void>(Errc::too_long);
  while (bytes().size() < buffer.size()) {
    Poll<Result<std::size_t>> answer = poll_fill(stream, cx, std::max(buffer.size(), usual_read_ahead));
    if (answer.is_pending()) return pending;
    const Result<std::size_t> count = answer.take();
    if (!count) return Result<void>(count.error());
    if (*count == 0) return Result<void>(Errc::end_of_stream);
  }
  std::ranges::copy(std::as_bytes(std::span(bytes())).first(buffer.size()), buffer.begin());
  consume(buffer.size());
  return Result<void>();
}

Poll<Result<std::string>> ReadAhead::poll_until(ReaderRef stream, Context& cx, Search& search) {
  using Text = Result<std::string>;
  if (!cx.spend_budget()) return pending;
  for (;;) {
    const std::string_view allowed = bytes().substr(0, search.limit);
    const std::size_t searched = std::max(search.searched_to, consumed_) - consumed_;
    // The delimiter may begin in the bytes that were searched before.
    const std::size_t found = allowed.find(search.delimiter, searched - std::min(searched, search.delimiter.size()));
    if (found != std::string_view::npos) return take_found(found + search.delimiter.size(), search);
    if (allowed.size() == search.limit) return Text(Errc::too_long);
    search.searched_to = consumed_ + allowed.size();

    Poll<Result<std::size_t>> answer = poll_fill(stream, cx, std::max(search.limit, usual_read_ahead));
    if (answer.is_pending()) return pending;
    const Result<std::size_t> count = answer.take();
    if (!count) return Text(count.error());
    if (*count > 0) continue;
    return search.is_for_line && !bytes().empty() ? take_found(bytes().size(), search) : Text(Errc::end_of_stream);
  }
}

Result<std::string> ReadAhead::take_found(std::size_t length, const Search& search) {
  std::string_view found = bytes().substr(0, length);
  if (search.is_for_line && found.ends_with('\n')) found.remove_suffix(found.ends_with("\r\n") ? 2 : 1);
  std::string text(found);
  consume(length);
  return text;
}

}  // namespace rouse::detail
