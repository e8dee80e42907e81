// The buffered reader and writer, and `copy`, on streams in memory.
#include <rapidcheck.h>

#include <deque>

#include <rouse/rouse.hpp>

#include "support/loopback.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

/// A stream that reads from `input`, and takes up to `room` bytes of writes. The stream never calls a waker.
struct MemoryStream {
  Poll<Result<std::size_t>> poll_read(Context&, std::span<std::byte> buffer) {
    if (failure) return Result<std::size_t>(std::exchange(failure, {}));
    if (input.empty() && !has_ended) return pending;
    const std::size_t count = input.copy(reinterpret_cast<char*>(buffer.data()), buffer.size());
    input.erase(0, count);
    return count;
  }
  Poll<Result<std::size_t>> poll_write(Context&, std::span<const std::byte> bytes) {
    if (failure) return Result<std::size_t>(std::exchange(failure, {}));
    if (room == 0) return pending;
    const std::size_t count = std::min(room, bytes.size());
    room -= count;
    writes.emplace_back(reinterpret_cast<const char*>(bytes.data()), count);
    return count;
  }
  Poll<Result<void>> poll_flush(Context&) { return note("flush"); }
  Poll<Result<void>> poll_shutdown(Context&) { return note("shutdown"); }
  Result<void> note(const char* call) {
    writes.emplace_back(call);
    return {};
  }

  std::string input = {};
  bool has_ended = false;
  std::size_t room = std::numeric_limits<std::size_t>::max();
  std::error_code failure = {};
  Strings writes = {};
};

/// Polls the future once, and destroys it.
template <Future F>
auto try_once(F future) {
  return Poller().poll(future);
}

}  // namespace

TEST_CASE("lines come without their endings, and the last may have none") {
  BufferedReader reader(MemoryStream{.input = "one\r\n\ntwo\rtwo\nlast", .has_ended = true});
  for (const std::string expected : {"one", "", "two\rtwo", "last"}) CHECK(*block_on(reader.read_line()) == expected);
  CHECK(block_on(reader.read_line()).error() == Errc::end_of_stream);
}

TEST_CASE("a limit is exact, is met without waiting for the rest, and loses nothing") {
  MemoryStream stream{.input = "1234\n123456"};
  BufferedReader reader(stream, 5);
  CHECK(*block_on(reader.read_line()) == "1234");
  CHECK(block_on(reader.read_line()).error() == Errc::too_long);
  std::string six(6, ' ');
  CHECK(block_on(reader.read_exact(six)).error() == Errc::too_long);
  CHECK(block_on(reader.read_exact(six, 6)).has_value());
  CHECK(six == "123456");

  stream.input = std::string(1'000'000, 'x');
  CHECK(block_on(reader.read_until("end")).error() == Errc::too_long);
  CHECK(reader.buffered().size() < 20'000);
  CHECK_MISUSE(static_cast<void>(reader.read_until("")), "empty delimiter");
  CHECK_MISUSE(reader.consume(1'000'000), "more bytes than are buffered");
}

TEST_CASE("buffered bytes stay after a failure or the end") {
  MemoryStream stream{.input = "ab"};
  BufferedReader reader(stream);
  std::string three(3, ' ');
  CHECK(try_once(reader.read_exact(three)).is_pending());
  stream.failure = std::make_error_code(std::errc::io_error);
  CHECK(block_on(reader.read_until(';')).error() == std::errc::io_error);
  stream.has_ended = true;
  CHECK(block_on(reader.read_exact(three)).error() == Errc::end_of_stream);
  CHECK(*block_on(reader.fill()) == 0);
  CHECK(block_on(read_to_end(reader)) == "ab");
}

#ifndef ROUSE_WITHOUT_RAPIDCHECK
TEST_CASE("however bytes arrive and calls are cancelled, a reader gives each byte once") {
  const bool holds = rc::check([](const std::vector<std::uint16_t>& steps) {
    std::string text;
    for (const std::uint16_t step : steps) text += numbered_text(step % 700) + "--";
    MemoryStream stream;
    BufferedReader reader(stream, text.size() + 1'000);
    std::size_t fed = 0;
    std::string received;
    for (const std::uint16_t step : steps) {
      const std::string piece = text.substr(fed, step % 1'001);
      stream.input += piece;
      fed += piece.size();
      std::string exact(step % 300, ' ');
      if (step % 2 == 0) {
        if (try_once(reader.read_exact(exact)).is_ready()) received += exact;
        continue;
      }
      auto found = try_once(reader.read_until("--"));
      const std::size_t end = text.substr(0, fed).find("--", received.size());
      RC_ASSERT(found.is_ready() == (end != std::string::npos));
      if (found.is_ready()) received += *found.take();
      RC_ASSERT(found.is_pending() || received.size() == end + 2);
    }
    stream.input += text.substr(fed);
    stream.has_ended = true;
    RC_ASSERT(received + block_on(read_to_end(reader)) == text);
  });
  CHECK(holds);
}
#endif

TEST_CASE("a delimiter is found across the polls of one call") {
  MemoryStream stream;
  BufferedReader reader(stream);
  Poller poller;
  auto reading = reader.read_until("\r\n\r\n");
  for (const char byte : std::string("a\r\nb\r\n\r")) {
    stream.input += byte;
    CHECK(poller.poll(reading).is_pending());
  }
  stream.input += "\nrest";
  CHECK(*poller.poll(reading).take() == "a\r\nb\r\n\r\n");
  CHECK(reader.buffered() == "rest");
}

TEST_CASE("a writer gathers small writes, and passes large ones on in order") {
  MemoryStream stream;
  BufferedWriter writer(stream, 4);
  for (const std::string text : {"a", "bc", "de", "larger", "f"}) block_on(writer.write_all(text)).value();
  CHECK(writer.buffered() == 1);
  block_on(writer.shutdown_write()).value();
  CHECK(stream.writes == Strings{"abc", "de", "larger", "f", "shutdown"});
}

TEST_CASE("a cancelled or failed flush keeps the bytes that were not written") {
  MemoryStream stream{.room = 2};
  BufferedWriter writer(stream, 8);
  block_on(writer.write_all("abcde")).value();
  CHECK(try_once(writer.flush()).is_pending());
  CHECK(try_once(writer.write_all("no room")).is_pending());
  stream.failure = std::make_error_code(std::errc::io_error);
  CHECK(block_on(writer.flush()).error() == std::errc::io_error);
  CHECK(writer.buffered() == 3);
  stream.room = 100;
  block_on(writer.flush()).value();
  CHECK(stream.writes == Strings{"ab", "cde", "flush"});
}

TEST_CASE("copy flushes when its source has nothing, and reads no further than its sink takes") {
  MemoryStream from{.input = "ping"};
  MemoryStream to{.room = 4};
  Poller poller;
  Copy copying = copy(from, to);
  CHECK(poller.poll(copying).is_pending());
  CHECK(to.writes == Strings{"ping", "flush"});

  from.input = std::string(1'000'000, 'x');
  CHECK(poller.poll(copying).is_pending());
  CHECK(from.input.size() > 900'000);
  to.room = 1'000'000;
  from.has_ended = true;
  CHECK(*poller.poll(copying).take() == 1'000'004);
  CHECK(to.writes.back() == "flush");
}

}  // namespace rouse::test
