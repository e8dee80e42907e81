// What each operation of an `AsioStream` does with the stream. A step is polled until it gives the handler's arguments,
// and `abort` gives those of a step that is cancelled.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <system_error>
#include <tuple>

#include <rouse/detail/asio/boost.hpp>
#include <rouse/detail/coro/pool.hpp>
#include <rouse/io/stream.hpp>

namespace rouse::detail {

using Transfer = std::tuple<AsioError, std::size_t>;

/// Asio's code compares errors with its own constants, such as `error::connection_reset`, which are in Boost's system
/// category.
inline AsioError to_asio_error(std::error_code error) noexcept {
  if (error == Errc::closed) return net::error::operation_aborted;
  const bool is_errno = error.category() == std::system_category() || error.category() == std::generic_category();
  return is_errno ? AsioError(error.value(), boost::system::system_category()) : AsioError(error);
}

/// A stream takes one span at a time, so a sequence of several buffers is copied through a block. Writing a header and
/// its body in two calls would cost more than the copy, and Nagle's algorithm would hold the body back.
class CopyBlock {
 public:
  CopyBlock() noexcept = default;
  CopyBlock(const CopyBlock&) = delete;
  CopyBlock& operator=(const CopyBlock&) = delete;
  ~CopyBlock() { replace({}); }

  /// Returns the span for one read. That is the block, unless one of the buffers will do.
  template <class Buffers>
  net::mutable_buffer room_for(const Buffers& buffers) {
    const auto end = net::buffer_sequence_end(buffers);
    net::mutable_buffer first;
    std::size_t total = 0;
    for (auto piece = net::buffer_sequence_begin(buffers); piece != end && total < largest; ++piece) {
      const net::mutable_buffer next(*piece);
      if (total == 0) first = next;
      total += next.size();
    }
    if (total == first.size()) return first;
    grow(std::min(total, largest), {});
    return block_;
  }

  /// Returns the span for one write, which is a copy unless one of the buffers will do. It makes only one pass, since
  /// stepping through Beast's sequences costs more than copying them.
  template <class Buffers>
  net::const_buffer gather(const Buffers& buffers) {
    const auto end = net::buffer_sequence_end(buffers);
    net::const_buffer bytes;
    for (auto piece = net::buffer_sequence_begin(buffers); piece != end && bytes.size() < largest; ++piece) {
      bytes = bytes.size() == 0 ? net::const_buffer(*piece) : append(bytes, *piece);
    }
    return bytes;
  }

  bool is_used() const noexcept { return block_.size() > 0; }

 private:
  /// Holds the usual HTTP header, so that the block seldom has to grow.
  static constexpr std::size_t smallest = 1024;
  /// Copying this much takes about as long as a system call on a socket.
  static constexpr std::size_t largest = std::size_t{64} * 1024;

  net::const_buffer append(net::const_buffer bytes, net::const_buffer more) {
    if (more.size() == 0) return bytes;
    const std::size_t total = bytes.size() + std::min(more.size(), largest - bytes.size());
    if (total > block_.size()) grow(std::clamp(2 * total, smallest, largest), bytes);
    std::memcpy(static_cast<std::byte*>(block_.data()) + bytes.size(), more.data(), total - bytes.size());
    return {block_.data(), total};
  }

  void grow(std::size_t size, net::const_buffer contents) {
    const net::mutable_buffer larger(pool_allocate(size), size);
    net::buffer_copy(larger, contents);
    replace(larger);
  }

  void replace(net::mutable_buffer block) noexcept {
    if (is_used()) pool_free(block_.data(), block_.size());
    block_ = block;
  }

  net::mutable_buffer block_;
};

template <class Buffers>
struct ReadStep {
  template <Readable S>
  Poll<Transfer> poll(S& stream, Context& cx) const {
    CopyBlock block;
    const net::mutable_buffer span = block.room_for(buffers);
    if (span.size() == 0) return Transfer();
    auto answer = stream.poll_read(cx, {static_cast<std::byte*>(span.data()), span.size()});
    if (answer.is_pending()) return pending;
    const Result<std::size_t> count = answer.take();
    if (!count) return Transfer(to_asio_error(count.error()), 0);
    if (*count == 0) return Transfer(net::error::eof, 0);
    if (block.is_used()) net::buffer_copy(buffers, span, *count);
    return Transfer(AsioError(), *count);
  }
  Transfer abort() const noexcept { return {net::error::operation_aborted, 0}; }

  Buffers buffers;
};

/// Asio's streams have no flush, so each write flushes.
template <class Buffers>
struct WriteStep {
  template <Writable S>
  Poll<Transfer> poll(S& stream, Context& cx) {
    if (written == 0) {
      CopyBlock block;
      const net::const_buffer span = block.gather(buffers);
      if (span.size() == 0) return Transfer();
      auto answer = stream.poll_write(cx, {static_cast<const std::byte*>(span.data()), span.size()});
      if (answer.is_pending()) return pending;
      const Result<std::size_t> count = answer.take();
      if (!count) return Transfer(to_asio_error(count.error()), 0);
      written = *count;
    }
    auto flushed = stream.poll_flush(cx);
    if (flushed.is_pending()) return pending;
    const Result<void> result = flushed.take();
    return Transfer(result ? AsioError() : to_asio_error(result.error()), written);
  }
  /// Bytes that the stream has buffered cannot be taken back, so they count as written.
  Transfer abort() const noexcept { return {written > 0 ? AsioError() : net::error::operation_aborted, written}; }

  Buffers buffers;
  std::size_t written = 0;
};

/// Ends the connection under a WebSocket. RFC 6455 has the server close first. Each side reads to the end, because
/// closing with unread bytes would reset the connection, and the peer might lose the close frame.
struct TeardownStep {
  using Status = std::tuple<AsioError>;

  template <class S>
  Poll<Status> poll(S& stream, Context& cx) {
    while (!has_shut_down || !has_read_all) {
      const bool shuts_down = !has_shut_down && (has_read_all || role == boost::beast::role_type::server);
      Poll<Result<void>> answer = shuts_down ? stream.poll_shutdown(cx) : discard(stream, cx);
      if (answer.is_pending()) return pending;
      if (const Result<void> result = answer.take(); !result) return Status(to_asio_error(result.error()));
      has_shut_down = has_shut_down || shuts_down;
    }
    if constexpr (requires { stream.close(); }) stream.close();
    return Status();
  }
  Status abort() const noexcept { return {net::error::operation_aborted}; }

  template <Readable S>
  Poll<Result<void>> discard(S& stream, Context& cx) {
    std::array<std::byte, 1024> unread;
    auto answer = stream.poll_read(cx, unread);
    if (answer.is_pending()) return pending;
    return answer.take().transform([&](std::size_t count) { has_read_all = count == 0; });
  }

  boost::beast::role_type role;
  bool has_shut_down = false;
  bool has_read_all = false;
};

}  // namespace rouse::detail
