// What the tests of the tools for bytes share.
#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <string>
#include <utility>

#include <rouse/rouse.hpp>

#include "support/loopback.hpp"
#include "support/support.hpp"

namespace rouse::test {

inline constexpr std::size_t any_size = std::numeric_limits<std::size_t>::max();

/// A stream that is always ready and spends no budget. It gives `left` bytes, and takes whatever is written.
struct EagerStream {
  Poll<Result<std::size_t>> poll_read(Context&, std::span<std::byte> buffer) {
    if (left == 0 && read_error) return Result<std::size_t>(read_error);
    const std::size_t count = std::min({left, buffer.size(), most_at_once});
    left -= count;
    return count;
  }
  Poll<Result<std::size_t>> poll_write(Context&, std::span<const std::byte> bytes) {
    written += bytes.size();
    return bytes.size();
  }
  static Poll<Result<void>> poll_flush(Context&) { return Result<void>(); }
  Poll<Result<void>> poll_shutdown(Context&) {
    ++shutdowns;
    return shutdown_answer;
  }

  std::size_t left = 0;
  std::size_t most_at_once = any_size;
  std::error_code read_error = {};  ///< It takes the place of the end of the stream.
  Poll<Result<void>> shutdown_answer = Result<void>();
  std::size_t written = 0;
  int shutdowns = 0;
};

/// Returns a stream that holds `text` and then ends.
inline DuplexStream stream_holding(std::string_view text) {
  auto ends = duplex(any_size);
  block_on(ends.first.write_all(text)).value();
  return std::move(ends.second);
}

/// Returns the bytes that `stream` has ready.
inline std::string bytes_ready_in(ReaderRef stream) {
  std::string buffer(10'000, ' ');
  auto reading = read_some(stream, buffer);
  auto answer = Poller().poll(reading);
  return buffer.substr(0, answer.is_ready() ? *answer.take() : 0);
}

inline std::size_t random_size_up_to(std::size_t most) { return 1 + rouse::random() % most; }

inline Task<> send_in_random_pieces(WriterRef stream, std::string_view text) {
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, random_size_up_to(700));
    text.remove_prefix(*co_await write_some(stream, piece));
  }
  (co_await shutdown_write(stream)).value();
}

inline Task<> expect_whole_stream(ReaderRef stream, std::string_view text) {
  const std::string received = *co_await rouse::read_to_end(stream, text.size());
  CHECK((received == text));
}

/// With `cancels`, each seed runs again for each wait of the future under test.
inline void explore_bytes(const std::function<Task<>()>& test, std::uint64_t seeds, bool cancels = false) {
  const Explored explored =
      explore(test, {.seeds = seeds, .cancel_at_each_wait = cancels, .simulation = {.spurious_polls = true}});
  if (cancels) CHECK(explored.runs > explored.seeds);
}

}  // namespace rouse::test
