// Frames, with each allocation failing in turn.
#include <string>

#include "failures/faults.hpp"

namespace rouse::test {
namespace {

TEST_CASE("faults in writing and reading frames") {
  check_under_faults([](Witness&) -> Task<bool> {
    const auto exchange = [](auto codec) -> Task<bool> {
      auto [near, far] = *UnixStream::pair();
      FramedWriter writer(near, codec);
      FramedReader reader(far, codec);
      const std::string frame(1000, 'x');
      writer.queue(frame).value();
      const Result<void> sent = co_await writer.send(frame);
      sent.value();
      const Result<void> ended = co_await writer.shutdown_write();
      ended.value();
      int count = 0;
      while (const std::optional<Result<std::string>> next = co_await reader.next()) count += **next == frame ? 1 : 0;
      co_return count == 2;
    };
    const bool has_prefixed = co_await exchange(LengthPrefixed());
    const bool has_delimited = co_await exchange(Delimited('\n'));
    co_return has_prefixed&& has_delimited;
  });
}

}  // namespace
}  // namespace rouse::test
