#include <rouse/io/byte_stream.hpp>

#include <algorithm>
#include <vector>

#include "io/descriptor.hpp"

namespace rouse {
namespace detail {
namespace {

Poll<Result<std::size_t>> receive_into(Descriptor& from, Waiter& waiter, Context& cx, std::span<std::byte> buffer) {
  if (buffer.empty()) throw_usage_error("a read was given an empty buffer, whose 0 bytes would look like the end");
  return from.attempt(Direction::in, waiter, cx, [&] { return from.receive(buffer); }, from.is_tcp ? buffer.size() : 0);
}

Poll<Result<std::size_t>> send_from(Descriptor& to, Waiter& waiter, Context& cx, const Bytes& bytes) {
  if (bytes.empty()) return cx.spend_budget() ? Poll<Result<std::size_t>>(std::size_t{0}) : pending;
  return to.attempt(Direction::out, waiter, cx, [&] { return to.send({&bytes, 1}); });
}

Task<Result<std::size_t>> send_pieces(std::shared_ptr<Descriptor> to, std::span<const Bytes> pieces) {
  pieces = {std::ranges::find_if_not(pieces, &Bytes::empty), pieces.end()};
  if (pieces.empty()) co_return std::size_t{0};
  Attempt sending(to, Direction::out, [&] { return to->send(pieces); });
  co_return co_await sending;
}

Task<Result<void>> send_all_pieces(std::shared_ptr<Descriptor> to, std::span<const Bytes> pieces) {
  std::vector<Bytes> unsent(pieces.begin(), pieces.end());
  std::erase_if(unsent, [](const Bytes& piece) { return piece.empty(); });
  for (std::span rest(unsent); !rest.empty();) {
    const Result<std::size_t> sent = co_await send_pieces(to, rest);
    if (!sent) co_return sent.error();
    std::size_t count = *sent;
    for (; !rest.empty() && rest.front().size() <= count; rest = rest.subspan(1)) count -= rest.front().size();
    if (count > 0) rest.front() = rest.front().subspan(count);
  }
  co_return {};
}

Result<void> shut_down_writing(Descriptor& descriptor) {
  return descriptor.use([&] { return descriptor.shutdown_write(); });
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
