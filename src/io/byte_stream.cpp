#include <rouse/io/byte_stream.hpp>

#include <algorithm>
#include <array>
#include <cerrno>
#include <vector>

#include "io/descriptor.hpp"

namespace rouse {
namespace detail {
namespace {

/// This size exceeds both `PIPE_BUF`, up to which a write to a pipe is atomic, and the largest packet of a tun device.
constexpr std::size_t largest_atomic_write = std::size_t{128} * 1024;

/// Returns the result of a failed call unchanged, and records the error if it means that the connection has broken.
[[gnu::cold]] Raw note_failure(Descriptor& stream, Raw result) noexcept {
  constexpr std::array causes{ECONNRESET, ECONNABORTED, ECONNREFUSED, ETIMEDOUT, EHOSTUNREACH,
                              EHOSTDOWN,  ENETUNREACH,  ENETDOWN,     ENONET};
  if (std::ranges::count(causes, -result) > 0) stream.broken_by = static_cast<int>(-result);
  return result;
}

/// The result of a read that gave no bytes. One read reports a broken connection, even if the kernel gave the error to
/// another call.
[[gnu::cold]] Raw end_or_failure(Descriptor& from, Raw result) noexcept {
  if (result < 0) {
    note_failure(from, result);
    if (from.broken_by == -result) from.read_has_reported = true;
    return result;
  }
  from.readiness.wait_for_calls(Direction::out);  // a write may have got the error, and not recorded it yet
  const int cause = from.broken_by;
  return cause != 0 && !from.read_has_reported.exchange(true) ? -cause : 0;
}

CallResult receive_some(Descriptor& from, std::span<std::byte> buffer) noexcept {
  const CallResult result = from.receive(buffer);
  return result.raw > 0 || result.raw == -EAGAIN ? result : end_or_failure(from, result.raw);
}

Raw send_some(Descriptor& to, std::span<const Bytes> pieces) noexcept {
  const Raw result = to.send(pieces);
  return result >= 0 ? result : note_failure(to, result);
}

Poll<Result<std::size_t>> receive_into(Descriptor& from, Waiter& waiter, Context& cx, std::span<std::byte> buffer) {
  if (buffer.empty()) throw_usage_error("a read was given an empty buffer, whose 0 bytes would look like the end");
  return from.attempt(Direction::in, waiter, cx, [&] { return receive_some(from, buffer); });
}

Poll<Result<std::size_t>> send_from(Descriptor& to, Waiter& waiter, Context& cx, const Bytes& bytes) {
  if (bytes.empty() && to.kind != Descriptor::Kind::message_socket) {
    return cx.spend_budget() ? Poll<Result<std::size_t>>(std::size_t{0}) : pending;
  }
  return to.attempt(Direction::out, waiter, cx, [&] { return send_some(to, {&bytes, 1}); });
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

Poll<Result<std::size_t>> ByteStream::poll_read(Context& cx, std::span<std::byte> buffer) {
  return detail::receive_into(*descriptor(), descriptor()->own_waiters[0], cx, buffer);
}

Poll<Result<std::size_t>> ByteStream::poll_write(Context& cx, std::span<const std::byte> bytes) {
  return detail::send_from(*descriptor(), descriptor()->own_waiters[1], cx, bytes);
}

}  // namespace rouse
