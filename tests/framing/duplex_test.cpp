#include <array>
#include <memory>
#include <optional>
#include <string>

#include "framing/fixtures.hpp"

namespace rouse::test {
namespace {

TEST_CASE("duplex: a writer waits at the capacity, and each side wakes the other") {
  auto [near, far] = duplex(4);
  Poller reader;
  Poller writer;
  std::string buffer(3, ' ');
  auto reading = far.read(buffer);
  CHECK(reader.poll(reading).is_pending());
  CHECK(*block_on(near.write("")) == 0);
  CHECK(reader.wakes() == 0);
  CHECK(*block_on(near.write("abcdef")) == 4);
  CHECK(reader.wakes() == 1);

  auto writing = near.write("efghi");
  CHECK(writer.poll(writing).is_pending());
  CHECK(*block_on(far.write("back")) == 4);
  CHECK(writer.wakes() == 0);
  CHECK(*reader.poll(reading).take() == 3);
  CHECK(buffer == "abc");
  CHECK(writer.wakes() == 1);
  CHECK(*writer.poll(writing).take() == 3);
  CHECK(bytes_ready_in(far) == "defg");
  CHECK(bytes_ready_in(near) == "back");
}

TEST_CASE("duplex: a half-close ends one direction, after the bytes that it holds") {
  auto [near, far] = duplex(4);
  Poller writer;
  auto writing = near.write_all("abcdef");
  CHECK(writer.poll(writing).is_pending());
  CHECK(near.shutdown_write());
  CHECK(near.shutdown_write());
  CHECK(writer.wakes() == 1);
  CHECK(writer.poll(writing).take().error() == std::errc::broken_pipe);

  std::string buffer(5, ' ');
  CHECK(block_on(far.read_exact(buffer)).error() == Errc::end_of_stream);
  CHECK(buffer == "abcd ");
  CHECK(*block_on(far.read(buffer)) == 0);
  CHECK(block_on(far.write_all("yes")));
  CHECK(bytes_ready_in(near) == "yes");
}

TEST_CASE("duplex: an end that goes away wakes every call, and no waker is kept") {
  auto [near, far] = duplex(1);
  DuplexStream moved;
  Poller reader;
  Poller writer;
  std::array<char, 1> buffer{};
  auto reading = near.read(buffer);
  auto writing = near.write_all("ab");
  CHECK(reader.poll(reading).is_pending());
  CHECK(writer.poll(writing).is_pending());
  moved = std::move(near);
  CHECK(reader.wakes() == 0);

  Result<std::size_t> expected_read = Errc::closed;
  Result<void> expected_write = Errc::closed;
  SUBCASE("the peer") {
    far = {};
    expected_read = 0U;
    expected_write = std::errc::broken_pipe;
    CHECK(moved.shutdown_write());
  }
  SUBCASE("its own end, destroyed") {
    moved = {};
    CHECK(*block_on(rouse::read_to_end(far, 1)) == "a");
  }
  SUBCASE("its own end, closed") {
    moved.close();
    CHECK(moved.shutdown_write().error() == Errc::closed);
  }
  CHECK(reader.wakes() == 1);
  CHECK(writer.wakes() == 1);
  CHECK((reader.poll(reading).take() == expected_read));
  CHECK((writer.poll(writing).take() == expected_write));
  CHECK(reader.clones() + writer.clones() == 0);
}

TEST_CASE("duplex: misuse is named") {
  CHECK_MISUSE(static_cast<void>(duplex(0)), "at least 1 byte");
  auto ends = duplex(1);
  std::array<char, 1> buffer{};
  CHECK_MISUSE(static_cast<void>(block_on(ends.first.read({}))), "empty buffer");

  const auto overlap = [](auto first, auto second, const char* message) {
    Poller displaced;
    CHECK(displaced.poll(first).is_pending());
    CHECK(Poller().poll(second).is_pending());
    CHECK(displaced.wakes() == 1);
    CHECK_MISUSE(static_cast<void>(displaced.poll(first)), message);
  };
  overlap(ends.first.read(buffer), ends.first.read(buffer), "two calls read");
  overlap(ends.first.write_all("ab"), ends.first.write("c"), "two calls write");

  const DuplexStream moved = std::move(ends.first);
  CHECK_MISUSE(static_cast<void>(ends.first.read(buffer)), "moved from");
  CHECK_MISUSE(static_cast<void>(ends.first.write("a")), "moved from");
  CHECK_MISUSE(static_cast<void>(ends.first.shutdown_write()), "moved from");
  CHECK_MISUSE(static_cast<void>(block_on(read_some(ends.first, buffer))), "moved from");
  CHECK_MISUSE(static_cast<void>(block_on(write_some(ends.first, "a"))), "moved from");
  CHECK_MISUSE(static_cast<void>(block_on(flush(ends.first))), "moved from");
}

TEST_CASE("duplex: a waker may use the stream when it is called or dropped") {
  struct Reentrant {
    Reentrant(DuplexStream& end, int& counter) : stream(end), uses(counter) {}
    ~Reentrant() { wake(); }
    void wake() const {
      auto writing = write_some(stream, "");
      uses += Poller().poll(writing).is_ready() ? 1 : 0;
    }
    DuplexStream& stream;
    int& uses;
  };
  int uses = 0;
  auto ends = duplex(1);
  std::array<char, 1> buffer{};
  const auto wait_to_read = [&] {
    const Waker waker = make_waker(std::make_shared<Reentrant>(ends.first, uses));
    Context cx(waker);
    CHECK(ends.second.poll_read(cx, Buffer(buffer)).is_pending());
  };
  wait_to_read();
  wait_to_read();
  CHECK(uses == 1);
  CHECK(block_on(ends.first.write_all("a")));
  CHECK(uses == 3);
  CHECK(bytes_ready_in(ends.second) == "a");
  wait_to_read();
  CHECK(ends.first.shutdown_write());
  CHECK(uses == 5);
}

TEST_CASE("duplex: cancelled reads and writes lose no byte, and repeat none") {
  const std::string text = numbered_text(12);
  const auto reads = [&]() -> Task<> {
    auto ends = duplex(random_size_up_to(6));
    auto sending = spawn(send_in_random_pieces(ends.first, text));
    std::string buffer(5, ' ');
    const std::optional<Result<std::size_t>> count = co_await under_test(ends.second.read(buffer));
    const std::size_t size = count ? **count : 0;
    CHECK(text.starts_with(buffer.substr(0, size)));
    co_await expect_whole_stream(ends.second, std::string_view(text).substr(size));
    co_await sending;
  };
  const auto writes = [&]() -> Task<> {
    auto ends = duplex(4);
    (co_await ends.first.write_all(std::string_view(text).substr(0, 4))).value();
    auto receiving = spawn(expect_whole_stream(ends.second, text));
    const std::string_view rest = std::string_view(text).substr(4);
    const std::optional<Result<std::size_t>> count = co_await under_test(ends.first.write(rest));
    co_await send_in_random_pieces(ends.first, rest.substr(count ? **count : 0));
    co_await receiving;
  };
  explore_bytes(reads, 20, true);
  explore_bytes(writes, 20, true);
}

}  // namespace
}  // namespace rouse::test
