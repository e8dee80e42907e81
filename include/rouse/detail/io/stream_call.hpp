// The futures that the functions of rouse/io/stream.hpp and the members of `ByteStream` return.
#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include <rouse/core/future.hpp>
#include <rouse/core/result.hpp>

namespace rouse {
class ReaderRef;
class WriterRef;
}  // namespace rouse

namespace rouse::detail {

/// Reads until `rest` is empty. Each read removes the part that it has filled from the front of `rest`.
Poll<Result<void>> poll_read_exact(ReaderRef stream, Context& cx, std::span<std::byte>& rest);
/// Writes until `rest` is empty. Each write removes the part that it has written from the front of `rest`.
Poll<Result<void>> poll_write_all(WriterRef stream, Context& cx, std::span<const std::byte>& rest);

/// A future that holds a stream and an argument. Each poll calls `step` with both.
template <class Stream, class Argument, auto step>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] StreamCall {
 public:
  StreamCall(Stream stream, Argument argument) noexcept : stream_(std::move(stream)), argument_(argument) {}

  auto poll(Context& cx) { return step(stream_, cx, argument_); }
  void describe(Inspector& inspector) const { stream_.describe(inspector); }

 private:
  Stream stream_;
  Argument argument_;
};

template <class S>
auto poll_read_some(S& stream, Context& cx, std::span<std::byte> buffer) {
  return stream.poll_read(cx, buffer);
}
template <class S>
auto poll_write_some(S& stream, Context& cx, std::span<const std::byte> bytes) {
  return stream.poll_write(cx, bytes);
}
template <class S>
Poll<Result<void>> poll_finish(S stream, Context& cx, bool shut_down) {
  return shut_down ? stream.poll_shutdown(cx) : stream.poll_flush(cx);
}

template <class S>
using ReadSome = StreamCall<S, std::span<std::byte>, poll_read_some<S>>;
template <class S>
using ReadExact = StreamCall<S, std::span<std::byte>, poll_read_exact>;
template <class S>
using WriteSome = StreamCall<S, std::span<const std::byte>, poll_write_some<S>>;
template <class S>
using WriteAll = StreamCall<S, std::span<const std::byte>, poll_write_all>;
/// A flush, or a shutdown if the argument is true.
template <class S>
using Finish = StreamCall<S, bool, poll_finish<S>>;

}  // namespace rouse::detail
