// The concepts for streams of bytes, and the futures that work on any stream.
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include <rouse/core/future.hpp>
#include <rouse/core/result.hpp>
#include <rouse/detail/io/stream_call.hpp>
#include <rouse/io/bytes.hpp>

namespace rouse {

/// A stream of bytes that can be read. `poll_read` gives how many bytes it has put in the buffer, or 0 at the end of
/// the stream. A call that is pending has read nothing. The stream need only wake the latest caller.
template <class S>
concept Readable = requires(S& stream, Context& cx, std::span<std::byte> buffer) {
  { stream.poll_read(cx, buffer) } -> std::same_as<Poll<Result<std::size_t>>>;
};

/// A stream of bytes that can be written. `poll_write` gives how many of the bytes it has taken. `poll_flush` writes
/// out the bytes that the stream has buffered. `poll_shutdown` flushes, and then tells the reader that no more bytes
/// follow.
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
  ReaderRef(S& stream ROUSE_LIFETIMEBOUND) noexcept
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
  WriterRef(S& stream ROUSE_LIFETIMEBOUND) noexcept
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

/// A future of `Result<std::size_t>`: how many bytes were read, or 0 at the end of the stream.
///
/// Errors: the stream's. rouse's own streams throw `UsageError` for an empty buffer, since its 0 would look like the
/// end.
///
/// Cancel safety: a cancelled call has read nothing.
inline detail::ReadSome<ReaderRef> read_some(ReaderRef stream ROUSE_LIFETIMEBOUND,
                                             Buffer buffer ROUSE_LIFETIMEBOUND) noexcept {
  return {stream, buffer};
}

/// A future of `Result<void>`, which fills the buffer.
///
/// Errors: `Errc::end_of_stream` if the stream ends first, and the stream's.
///
/// Cancel safety: the bytes that a cancelled call had read are lost to later calls. A `BufferedReader` keeps them.
inline detail::ReadExact<ReaderRef> read_exact(ReaderRef stream ROUSE_LIFETIMEBOUND,
                                               Buffer buffer ROUSE_LIFETIMEBOUND) noexcept {
  return {stream, buffer};
}

/// A future of `Result<std::size_t>`: how many bytes the stream took.
///
/// Errors: the stream's.
///
/// Cancel safety: a cancelled call has written nothing.
inline detail::WriteSome<WriterRef> write_some(WriterRef stream ROUSE_LIFETIMEBOUND,
                                               Bytes bytes ROUSE_LIFETIMEBOUND) noexcept {
  return {stream, bytes};
}

/// A future of `Result<void>`, which writes all of the bytes.
///
/// Errors: the stream's, and `Errc::closed` if one of its writes takes no byte.
///
/// Cancel safety: a cancelled call has written an unknown first part of the bytes.
inline detail::WriteAll<WriterRef> write_all(WriterRef stream ROUSE_LIFETIMEBOUND,
                                             Bytes bytes ROUSE_LIFETIMEBOUND) noexcept {
  return {stream, bytes};
}

/// A future of `Result<void>`, which writes out the bytes that the stream has buffered.
///
/// Errors: the stream's.
///
/// Cancel safety: the bytes that were not written out yet stay in the stream.
inline detail::Finish<WriterRef> flush(WriterRef stream ROUSE_LIFETIMEBOUND) noexcept { return {stream, false}; }

/// A future of `Result<void>`, which flushes and then tells the reader that no more bytes follow.
///
/// Errors: the stream's.
///
/// Cancel safety: as for `flush`.
inline detail::Finish<WriterRef> shutdown_write(WriterRef stream ROUSE_LIFETIMEBOUND) noexcept {
  return {stream, true};
}

}  // namespace rouse
