#include <rouse/framing/linger.hpp>

#include <array>
#include <cstddef>

#include <rouse/runtime/yield_now.hpp>
#include <rouse/time/timeout.hpp>

namespace rouse::detail {
namespace {

Task<Result<void>> shut_down_and_discard(ReaderRef in, WriterRef out) {
  const Result<void> shut_down = co_await shutdown_write(out);
  if (!shut_down) co_return shut_down;
  std::array<std::byte, 4096> unread{};
  for (;;) {
    const Result<std::size_t> count = co_await read_some(in, unread);
    if (count.value_or(0) == 0) co_return count.transform([](std::size_t) {});
    co_await yield_now();  // The timeout gets its turn, even if the stream is always ready.
  }
}

}  // namespace

Task<Result<void>> shutdown_and_linger(ReaderRef in, WriterRef out, Duration limit) {
  co_return co_await timeout(limit, shut_down_and_discard(in, out));
}

}  // namespace rouse::detail
