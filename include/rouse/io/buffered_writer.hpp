#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include <rouse/io/stream.hpp>

namespace rouse {
namespace detail {

/// The bytes that a user has written, and the stream has not yet taken.
class WriteBehind {
 public:
  explicit WriteBehind(std::size_t capacity) noexcept : capacity_(capacity) {}

  std::size_t size() const noexcept { return held_.empty() ? 0 : held_.size() - sent_; }
  Poll<Result<std::size_t>> poll_write(WriterRef stream, Context& cx, std::span<const std::byte> bytes);
  Poll<Result<void>> poll_finish(WriterRef stream, Context& cx, bool shut_down);

 private:
  Poll<Result<void>> poll_empty(WriterRef stream, Context& cx);

  std::vector<std::byte> held_;
  std::size_t sent_ = 0;
  std::size_t capacity_;
};

}  // namespace detail

/// Gathers small writes into large ones, for one task at a time. Made from an lvalue it refers to that stream, and from
/// an rvalue it owns it. A destructor cannot wait, so await `flush()` first: what is still buffered then is lost.
template <Writable S>
class BufferedWriter {
 public:
  static constexpr std::size_t default_capacity = std::size_t{8} * 1024;

  explicit BufferedWriter(S&& stream, std::size_t capacity = default_capacity)
      : stream_(std::forward<S>(stream)), behind_(capacity) {}

  /// As `rouse::write_some`.
  auto write(Bytes bytes) noexcept { return write_some(*this, bytes); }
  /// Cancel safety: up to the capacity it takes all of the bytes or none. Of more, a first part may have been written.
  auto write_all(Bytes bytes) noexcept { return rouse::write_all(*this, bytes); }
  /// As `rouse::flush`.
  auto flush() noexcept { return rouse::flush(*this); }
  /// As `rouse::shutdown_write`.
  auto shutdown_write() noexcept { return rouse::shutdown_write(*this); }

  /// How many bytes wait for a flush.
  std::size_t buffered() const noexcept { return behind_.size(); }
  S& stream() noexcept { return stream_; }

  Poll<Result<std::size_t>> poll_write(Context& cx, std::span<const std::byte> bytes) {
    return behind_.poll_write(stream_, cx, bytes);
  }
  Poll<Result<void>> poll_flush(Context& cx) { return behind_.poll_finish(stream_, cx, false); }
  Poll<Result<void>> poll_shutdown(Context& cx) { return behind_.poll_finish(stream_, cx, true); }

 private:
  S stream_;
  detail::WriteBehind behind_;
};

template <class S>
BufferedWriter(S&&) -> BufferedWriter<S>;
template <class S>
BufferedWriter(S&&, std::size_t) -> BufferedWriter<S>;

}  // namespace rouse
