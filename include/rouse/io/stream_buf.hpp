#pragma once

#include <cstddef>
#include <optional>
#include <streambuf>
#include <system_error>
#include <vector>

#include <rouse/io/stream.hpp>
#include <rouse/time/clock.hpp>

namespace rouse {

/// The options of a `StreamBuf`.
struct StreamBufOptions {
  std::size_t buffer_size = 4096;        ///< The size of each direction's buffer, which is allocated on first use.
  std::optional<Duration> timeout = {};  ///< The limit on each wait for the stream.
};

/// Lets code that was written for `std::istream` or `std::ostream` use any rouse stream, from a fiber. A `StreamBuf`
/// refers to the stream, and does not own it.
///
/// A failure is thrown as `std::system_error`. A standard stream catches that exception, and `Cancelled` too, and sets
/// its `badbit`. The standard stream throws the exception on only if its `exceptions()` include `badbit`.
///
/// Cancel safety: no byte is lost or doubled. The bytes that were not written yet stay in the buffer.
class StreamBuf final : public std::streambuf {
 public:
  /// Makes a buffer for a stream that is `Readable`, `Writable` or both.
  ///
  /// Errors: throws `std::invalid_argument` for a buffer size of 0, or over 1 GB.
  template <class S>
    requires Readable<S> || Writable<S>
  explicit StreamBuf(S& stream, const StreamBufOptions& options = {}) : options_(checked(options)) {
    if constexpr (Readable<S>) reader_.emplace(stream);
    if constexpr (Writable<S>) writer_.emplace(stream);
  }
  StreamBuf(const StreamBuf&) = delete;
  StreamBuf& operator=(const StreamBuf&) = delete;
  /// Writes the bytes that are still buffered, unless a call has failed or a cancelled fiber is unwinding. A failure in
  /// the destructor goes to the runtime's exception handler, so flush first if you want to see the failure.
  ~StreamBuf() override;

  /// The latest failure, which a standard stream may have swallowed.
  std::error_code error() const noexcept { return error_; }

 private:
  static StreamBufOptions checked(const StreamBufOptions& options);

  int_type underflow() override;
  int_type overflow(int_type next) override;
  int sync() override;

  void write_buffered();
  /// Waits on the fiber for the future `call`, and returns its value. Records and throws its error.
  template <class F>
  auto finish(F call);

  StreamBufOptions options_;
  std::optional<ReaderRef> reader_;
  std::optional<WriterRef> writer_;
  std::vector<char> input_;
  std::vector<char> output_;
  std::error_code error_;
  bool needs_flush_ = false;
};

}  // namespace rouse
