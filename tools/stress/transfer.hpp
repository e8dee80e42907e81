// Both ends of a transfer of bytes whose calls time out now and then, for any kind of stream.
#pragma once

#include <array>
#include <string_view>

#include "scenario.hpp"

namespace stress {

template <class Stream>
rouse::Task<> send_in_pieces(const Stream& stream, std::string_view text, Random random) {
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, 1 + random.below(5000));
    const rouse::Result<std::size_t> count = co_await rouse::timeout(random.patience(100us), stream.write(piece));
    if (count.error() != rouse::Errc::elapsed) text.remove_prefix(*count);
    co_await random_pause(random);
  }
}

template <class Stream>
rouse::Task<> expect_text(const Stream& stream, std::string_view text, Random random) {
  for (std::array<char, 3000> buffer{}; !text.empty();) {
    const rouse::Result<std::size_t> count = co_await rouse::timeout(random.patience(100us), stream.read(buffer));
    if (count.error() == rouse::Errc::elapsed) continue;
    require(*count > 0, "every byte arrives");
    require(text.starts_with(std::string_view(buffer.data(), *count)), "bytes arrive once and in order");
    text.remove_prefix(*count);
  }
}

template <class Stream>
rouse::Task<> expect_end(const Stream& stream) {
  std::array<char, 1> buffer{};
  const rouse::Result<std::size_t> count = co_await stream.read(buffer);
  require(*count == 0, "a stream ends after its last byte");
}

}  // namespace stress
