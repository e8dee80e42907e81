// What any stream of bytes must have, and the futures that work on all of them.
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include <rouse/core/future.hpp>
#include <rouse/core/result.hpp>
#include <rouse/io/bytes.hpp>

namespace rouse {

/// `poll_read` gives how many bytes it has put in the buffer, and 0 at the end. If it is pending it has read nothing.
/// Only the latest caller's waker need be called.
template <class S>
concept Readable = requires(S& stream, Context& cx, std::span<std::byte> buffer) {
  { stream.poll_read(cx, buffer) } -> std::same_as<Poll<Result<std::size_t>>>;
};

/// `poll_write` gives how many of the bytes it has taken. `poll_flush` passes on what the stream holds back, and
/// `poll_shutdown` does that and then tells the reader that nothing follows.
template <class S>
concept Writable = requires(S& stream, Context& cx, std::span<const std::byte> bytes) {
  { stream.poll_write(cx, bytes) } -> std::same_as<Poll<Result<std::size_t>>>;
  { stream.poll_flush(cx) } -> std::same_as<Poll<Result<void>>>;
  { stream.poll_shutdown(cx) } -> std::same_as<Poll<Result<void>>>;
};

/// A reference to any `Readable`, for code that is not a template.
class ReaderRef {
 public:
  template <Readable S>
    requires(!std::same_as<S, ReaderRef>)
  ReaderRef(S& stream) noexcept
      : stream_(std::addressof(stream)), read_([](void* self, Context& cx, std::span<std::byte> buffer) {
          return static_cast<S*>(self)->poll_read(cx, buffer);
        }) {}

  Poll<Result<std::size_t>> poll_read(Context& cx, std::span<std::byte> buffer) const {
    return read_(stream_, cx, buffer);
  }
  void describe(Inspector& inspector) const { inspector.waits_for("a stream, to read"); }

 private:
  void* stream_;
  Poll<Result<std::size_t>> (*read_)(void*, Context&, std::span<std::byte>);
};

/// A reference to any `Writable`, for code that is not a template.
class WriterRef {
 public:
  template <Writable S>
    requires(!std::same_as<S, WriterRef>)
  WriterRef(S& stream) noexcept
      : stream_(std::addressof(stream)),
        write_([](void* self, Context& cx, std::span<const std::byte> bytes) {
          return static_cast<S*>(self)->poll_write(cx, bytes);
        }),
        flush_([](void* self, Context& cx, bool shut_down) {
          return shut_down ? static_cast<S*>(self)->poll_shutdown(cx) : static_cast<S*>(self)->poll_flush(cx);
        }) {}

  Poll<Result<std::size_t>> poll_write(Context& cx, std::span<const std::byte> bytes) const {
    return write_(stream_, cx, bytes);
  }
  Poll<Result<void>> poll_flush(Context& cx) const { return flush_(stream_, cx, false); }
  Poll<Result<void>> poll_shutdown(Context& cx) const { return flush_(stream_, cx, true); }
  void describe(Inspector& inspector) const { inspector.waits_for("a stream, to write"); }

 private:
  void* stream_;
  Poll<Result<std::size_t>> (*write_)(void*, Context&, std::span<const std::byte>);
  Poll<Result<void>> (*flush_)(void*, Context&, bool);
};

namespace detail {

/// Reads until `rest` is empty, and shortens it on the way.
Poll<Result<void>> poll_read_exact(ReaderRef stream, Context& cx, std::span<std::byte>& rest);
/// Writes until `rest` is empty, and shortens it on the way.
Poll<Result<void>> poll_write_all(WriterRef stream, Context& cx, std::span<const std::byte>& rest);

/// A future that is one polling function applied to a stream and an argument, both of which it holds.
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
inline Poll<Result<void>> poll_finish(WriterRef stream, Context& cx, bool shut_down) {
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
using Finish = StreamCall<WriterRef, bool, poll_finish>;

}  // namespace detail

/// Gives how many bytes were read, and 0 at the end. rouse's own streams throw `UsageError` for an empty buffer, since
/// its 0 would look like the end. Cancel safety: a cancelled call has read nothing.
inline detail::ReadSome<ReaderRef> read_some(ReaderRef stream, Buffer buffer) noexcept { return {stream, buffer}; }

/// Fills the buffer, or fails with `Errc::end_of_stream`. Cancel safety: what it had read is lost to later calls. A
/// `BufferedReader` keeps it.
inline detail::ReadExact<ReaderRef> read_exact(ReaderRef stream, Buffer buffer) noexcept { return {stream, buffer}; }

/// Gives how many bytes were taken. Cancel safety: a cancelled call has written nothing.
inline detail::WriteSome<WriterRef> write_some(WriterRef stream, Bytes bytes) noexcept { return {stream, bytes}; }

/// Cancel safety: an unknown first part of the bytes has been written.
inline detail::WriteAll<WriterRef> write_all(WriterRef stream, Bytes bytes) noexcept { return {stream, bytes}; }

/// Cancel safety: what was not passed on yet stays in the stream.
inline detail::Finish flush(WriterRef stream) noexcept { return {stream, false}; }

/// Flushes, and tells the reader that nothing follows. Cancel safety: as `flush`.
inline detail::Finish shutdown_write(WriterRef stream) noexcept { return {stream, true}; }

}  // namespace rouse
