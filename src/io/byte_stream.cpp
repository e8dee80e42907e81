#include <rouse/io/byte_stream.hpp>

#include <algorithm>
#include <cerrno>
#include <vector>

#include <rouse/io/stream_socket.hpp>

#include "io/socket.hpp"
#include "io/stream_errors.hpp"

namespace rouse {
namespace detail {
namespace {

/// This size exceeds both `PIPE_BUF`, up to which a write to a pipe is atomic, and the largest packet of a tun device.
constexpr std::size_t largest_atomic_write = std::size_t{128} * 1024;

[[gnu::always_inline]] inline CallResult receive_some(Descriptor& from, std::span<std::byte> buffer) noexcept {
  const CallResult result = from.receive(buffer);
  return result.raw > 0 || result.raw == -EAGAIN ? result : end_or_failure(from, result.raw);
}

[[gnu::always_inline]] inline Raw send_some(Descriptor& to, std::span<const Bytes> pieces) noexcept {
  const Raw result = to.send(pieces);
  return result >= 0 ? result : note_failure(to, result);
}

Poll<Result<std::size_t>> receive_into(Descriptor& from, Waiter& waiter, Context& cx, std::span<std::byte> buffer) {
  refuse_empty_buffer(buffer);
  return from.attempt(Direction::in, waiter, cx, [&] { return receive_some(from, buffer); });
}

Poll<Result<std::size_t>> send_from(Descriptor& to, Waiter& waiter, Context& cx, const Bytes& bytes) {
  if (bytes.empty() && to.kind != Descriptor::Kind::message_socket) {
    return cx.spend_budget() ? Poll<Result<std::size_t>>(std::size_t{0}) : pending;
  }
  return to.attempt(Direction::out, waiter, cx, [&] { return send_some(to, {&bytes, 1}); });
}

Task<Result<std::size_t>> peek_into(std::shared_ptr<Descriptor> from, Buffer buffer) {
  refuse_empty_buffer(buffer);
  Attempt peeking(from, Direction::in, [&] {
    const Raw result = from->peek(buffer);
    return result > 0 || result == -EAGAIN ? result : peeked_end_or_failure(*from, result);
  });
  co_return co_await peeking;
}

/// Copies pieces into one buffer when they are too many for one system call, and a second call would split a message.
class PieceJoiner {
 public:
  /// Returns the pieces to pass to `send`. A later call with a remainder of the same pieces allocates nothing.
  std::span<const Bytes> for_one_call(Descriptor::Kind kind, std::span<const Bytes> pieces) {
    if (pieces.size() <= Descriptor::pieces_per_call || kind == Descriptor::Kind::stream_socket) return pieces;
    const std::size_t limit = kind == Descriptor::Kind::message_socket ? storage_.max_size() : largest_atomic_write;
    storage_.clear();
    for (; !pieces.empty() && storage_.size() < limit; pieces = pieces.subspan(1)) {
      const auto part = pieces.front().first(std::min(pieces.front().size(), limit - storage_.size()));
      storage_.insert(storage_.end(), part.begin(), part.end());
    }
    joined_ = storage_;
    return {&joined_, 1};
  }

 private:
  std::vector<std::byte> storage_;
  Bytes joined_;
};

Task<Result<std::size_t>> send_pieces(std::shared_ptr<Descriptor> to, std::span<const Bytes> pieces) {
  pieces = {std::ranges::find_if_not(pieces, &Bytes::empty), pieces.end()};
  if (pieces.empty() && to->kind != Descriptor::Kind::message_socket) co_return std::size_t{0};
  PieceJoiner joiner;
  pieces = joiner.for_one_call(to->kind, pieces);
  Attempt sending(to, Direction::out, [&] { return send_some(*to, pieces); });
  co_return co_await sending;
}

// This function allocates only before it sends its first byte, so running out of memory cannot leave the pieces partly
// written.
Task<Result<void>> send_all_pieces(std::shared_ptr<Descriptor> to, std::span<const Bytes> pieces) {
  std::vector<Bytes> unsent(pieces.begin(), pieces.end());
  std::erase_if(unsent, [](const Bytes& piece) { return piece.empty(); });
  PieceJoiner joiner;
  for (std::span rest(unsent); !rest.empty();) {
    const std::span<const Bytes> next = joiner.for_one_call(to->kind, rest);
    Attempt sending(to, Direction::out, [&] { return send_some(*to, next); });
    const Result<std::size_t> sent = co_await sending;
    if (!sent) co_return sent.error();
    std::size_t count = *sent;
    for (; !rest.empty() && rest.front().size() <= count; rest = rest.subspan(1)) count -= rest.front().size();
    if (count > 0) rest.front() = rest.front().subspan(count);
  }
  co_return {};
}

/// Finds the real error after shutdown(2) has said "not connected", which it says of any connection that is over.
Raw why_not_connected(Descriptor& stream) noexcept {
  if (const int error = stream.take_error(); error != 0) return note_failure(stream, -error);
  if (const int cause = stream.broken_by; cause != 0) return -cause;
  if (stream.is_shut_down) return 0;
  return stream.peer.port() != 0 ? -EPIPE : -ENOTCONN;  // a borrowed socket may never have been connected
}

Result<void> shut_down_writing(Descriptor& stream) {
  return stream.use([&] {
    const Raw result = stream.shutdown_write();
    if (result == 0) stream.is_shut_down = true;
    return result == -ENOTCONN ? why_not_connected(stream) : result;
  });
}

}  // namespace

Poll<Result<std::size_t>> Access::poll_read(Context& cx, std::span<std::byte> buffer) {
  return receive_into(*descriptor_, waiter, cx, buffer);
}

Poll<Result<std::size_t>> Access::poll_write(Context& cx, std::span<const std::byte> bytes) {
  return send_from(*descriptor_, waiter, cx, bytes);
}

Poll<Result<void>> Access::poll_shutdown(Context&) { return shut_down_writing(*descriptor_); }

}  // namespace detail

Task<Result<std::size_t>> ByteStream::write_vectored(std::span<const Bytes> pieces) const {
  return detail::send_pieces(descriptor(), pieces);
}

Task<Result<void>> ByteStream::write_all_vectored(std::span<const Bytes> pieces) const {
  return detail::send_all_pieces(descriptor(), pieces);
}

Result<void> ByteStream::shutdown_write() const { return detail::shut_down_writing(*descriptor()); }

Task<Result<void>> ByteStream::readable() const { return detail::until_ready(descriptor(), detail::Direction::in); }

Task<Result<void>> ByteStream::writable() const { return detail::until_ready(descriptor(), detail::Direction::out); }

Poll<Result<std::size_t>> ByteStream::poll_read(Context& cx, std::span<std::byte> buffer) {
  return detail::receive_into(*descriptor(), descriptor()->own_waiters[0], cx, buffer);
}

Poll<Result<std::size_t>> ByteStream::poll_write(Context& cx, std::span<const std::byte> bytes) {
  return detail::send_from(*descriptor(), descriptor()->own_waiters[1], cx, bytes);
}

Task<Result<std::size_t>> StreamSocket::peek(Buffer buffer) const { return detail::peek_into(descriptor(), buffer); }

Result<std::size_t> StreamSocket::try_read(Buffer buffer) const {
  detail::refuse_empty_buffer(buffer);
  detail::Descriptor& from = *descriptor();
  return from.try_once(detail::Direction::in, [&] { return detail::receive_some(from, buffer); });
}

Result<std::size_t> StreamSocket::try_write(Bytes bytes) const {
  detail::Descriptor& to = *descriptor();
  return to.try_once(detail::Direction::out, [&] { return bytes.empty() ? 0 : detail::send_some(to, {&bytes, 1}); });
}

}  // namespace rouse
