#include <istream>
#include <iterator>

#include <rouse/rouse.hpp>

#include "support/loopback.hpp"
#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test {

TEST_CASE("standard streams read and write a socket from fibers, at any size of buffer") {
  on_each_runtime([](Runtime& runtime) {
    for (const std::size_t size : {1, 7, 4096}) {
      Connection ends = runtime.block_on(connect_pair());
      auto writer = runtime.spawn(fiber([&] {
        {
          StreamBuf buffer(ends.client, {.buffer_size = size});
          std::ostream out(&buffer);
          for (int i = 0; i < 300; ++i) out << i << ' ';
        }
        ends.client.close();
      }));
      runtime.block_on(fiber([&] {
        StreamBuf buffer(ends.server, {.buffer_size = size});
        std::istream in(&buffer);
        int expected = 0;
        for (int number = 0; in >> number; ++expected) {
          CHECK(number == expected);
          CHECK(in.unget().get() == '0' + number % 10);
        }
        CHECK(expected == 300);
        CHECK((in.eof() && !in.bad()));
      }));
      block_on(writer);
    }
  });
}

TEST_CASE("a StreamBuf's failure is not taken for the end, and loses nothing") {
  Runtime runtime({.workers = 1});
  Connection ends = runtime.block_on(connect_pair());
  runtime.block_on(fiber([&] {
    StreamBuf buffer(ends.server, {.timeout = 1ms});
    std::iostream stream(&buffer);
    stream.get();
    CHECK((stream.bad() && !stream.eof()));
    CHECK(buffer.error() == Errc::elapsed);

    const std::string text = numbered_text(100'000);
    std::string sent;
    try {
      for (std::size_t i = 0;; ++i) sent += static_cast<char>(buffer.sputc(text[i % text.size()]));
    } catch (const std::system_error& error) {
      CHECK(error.code() == Errc::elapsed);
    }
    auto reader = spawn(read_to_end(ends.client));
    do {
      stream.clear();
    } while (!stream.flush());
    ends.server.close();
    const bool is_intact = wait(reader) == sent;
    CHECK(is_intact);
  }));
}

TEST_CASE("a fiber that reads a standard stream can be cancelled, and misuse is named") {
  Unhandled unhandled;
  Runtime runtime({.workers = 1, .on_unhandled_exception = unhandled.handler()});
  Connection ends = runtime.block_on(connect_pair());
  const auto read_line = [&] {
    StreamBuf buffer(ends.server);
    std::iostream stream(&buffer);
    stream.exceptions(std::ios::badbit);
    std::string line;
    stream << "never flushed";
    std::getline(stream, line);
  };
  CHECK(runtime.block_on(timeout(1ms, fiber(read_line))).error() == Errc::elapsed);
  CHECK(unhandled.messages().empty());

  const auto ends_unflushed = [&] {
    StreamBuf buffer(ends.server);
    buffer.sputc('x');
    CHECK_THROWS_AS(wait(sleep(1h)), Cancelled);
  };
  CHECK(runtime.block_on(timeout(1ms, fiber(ends_unflushed))).has_value());
  CHECK(unhandled.messages().at(0).find("held output") != std::string::npos);

  CHECK_MISUSE(StreamBuf(ends.server).sgetc(), "outside a fiber");
  BufferedReader reader(ends.server);
  CHECK_MISUSE(StreamBuf(reader).sputc('x'), "cannot be written to");
  CHECK_THROWS_AS(StreamBuf(reader, {.buffer_size = 0}), std::invalid_argument);
}

}  // namespace rouse::test
