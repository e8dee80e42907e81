#include <rouse/io/stream_buf.hpp>

#include <algorithm>
#include <cstring>
#include <span>
#include <stdexcept>

#include <rouse/fiber/fiber.hpp>
#include <rouse/runtime/unhandled.hpp>
#include <rouse/time/timeout.hpp>

namespace rouse {
namespace {

/// How many characters `unget` can step back over after a refill.
constexpr std::ptrdiff_t put_back_room = 8;
/// The limit exists because `pbump` counts in an `int`.
constexpr std::size_t largest_stream_buffer = std::size_t{1} << 30;

}  // namespace

StreamBufOptions StreamBuf::checked(const StreamBufOptions& options) {
  if (options.buffer_size == 0 || options.buffer_size > largest_stream_buffer) {
    throw std::invalid_argument("a StreamBuf's buffer_size must be from 1 byte to 1 GB");
  }
  return options;
}

template <class F>
auto StreamBuf::finish(F call) {
  const auto result = options_.timeout ? wait(timeout(*options_.timeout, std::move(call))) : wait(call);
  if (!result) error_ = result.error();
  return result.value();
}

StreamBuf::~StreamBuf() {
  try {
    try {
      if (!error_) sync();
    } catch (const Cancelled&) {
      if (std::uncaught_exceptions() > 0) return;
      // The fiber may end without another wait, and would then seem to have succeeded.
      throw std::runtime_error(
          "a fiber was cancelled while its StreamBuf held output, which is lost: flush before the end");
    }
  } catch (...) {  // this also catches a failure to allocate the message above
    detail::report_here(std::current_exception());
  }
}

StreamBuf::int_type StreamBuf::underflow() {
  if (!reader_) detail::throw_usage_error("this StreamBuf's stream cannot be read from");
  input_.resize(put_back_room + options_.buffer_size);
  char* const start = input_.data() + put_back_room;
  const std::ptrdiff_t kept = std::min(gptr() - eback(), put_back_room);
  if (kept > 0) std::memmove(start - kept, gptr() - kept, static_cast<std::size_t>(kept));
  setg(start - kept, start, start);

  const std::size_t count = finish(read_some(*reader_, std::span(start, options_.buffer_size)));
  setg(start - kept, start, start + count);
  return count == 0 ? traits_type::eof() : traits_type::to_int_type(*start);
}

StreamBuf::int_type StreamBuf::overflow(int_type next) {
  if (!writer_) detail::throw_usage_error("this StreamBuf's stream cannot be written to");
  write_buffered();
  output_.resize(options_.buffer_size);
  setp(output_.data(), output_.data() + output_.size());
  return next == traits_type::eof() ? traits_type::not_eof(next) : sputc(traits_type::to_char_type(next));
}

int StreamBuf::sync() {
  write_buffered();
  if (needs_flush_) finish(flush(*writer_));
  needs_flush_ = false;
  return 0;
}

// The start of the put area moves up after each write, so a write that throws leaves exactly the unwritten bytes.
void StreamBuf::write_buffered() {
  while (pbase() != pptr()) {
    needs_flush_ = true;
    const std::size_t count = finish(write_some(*writer_, std::span(pbase(), pptr())));
    if (count == 0) detail::throw_system_error(error_ = Errc::closed);
    const auto left = static_cast<int>(pptr() - (pbase() + count));
    setp(pbase() + count, epptr());
    pbump(left);
  }
  setp(output_.data(), output_.data() + output_.size());
}

}  // namespace rouse
