// `read_to_end`, `take` and `shutdown_and_linger`.
#include <array>
#include <optional>
#include <string>

#include "framing/fixtures.hpp"
#include "support/allocations.hpp"

namespace rouse::test {
namespace {

TEST_CASE("bytes: a loop of calls that never wait lets the task yield") {
  auto ends = duplex(any_size);
  auto nothing = take(ends.second, 0);
  std::array<char, 1> buffer{};
  const auto repeat = [](auto call) -> Task<> {
    for (int round = 0; round < 10'000; ++round) {
      const Result<std::size_t> count = co_await call();
      count.value();
    }
  };
  const auto write = [&] { return write_some(ends.first, "a"); };
  const auto read = [&] { return read_some(ends.first, buffer); };
  const auto read_nothing = [&] { return nothing.read(buffer); };
  CHECK(ends.second.shutdown_write());
  std::array<Task<>, 3> loops{repeat(write), repeat(read), repeat(read_nothing)};
  Runtime runtime({.workers = 1});
  for (Task<>& loop : loops) CHECK(runtime.block_on(select(std::move(loop), yield_now())).index() == 1);
}

TEST_CASE("bytes: a cancelled read_exact, read_to_end or write_all has moved a first part, and the stream goes on") {
  const std::string text = numbered_text(12);
  for (const bool is_exact : {false, true}) {
    const auto reads = [&]() -> Task<> {
      auto ends = duplex(random_size_up_to(6));
      auto sending = spawn(send_in_random_pieces(ends.first, text));
      std::string received(text.size(), ' ');
      bool is_whole = false;
      if (is_exact) {
        is_whole = (co_await under_test(ends.second.read_exact(received))).has_value();
      } else if (const auto read = co_await under_test(rouse::read_to_end(ends.second, any_size))) {
        is_whole = true;
        received = **read;
      }
      const std::string rest = *co_await rouse::read_to_end(ends.second, any_size);
      CHECK(text.ends_with(rest));
      if (is_whole) CHECK(received + rest == text);
      co_await sending;
    };
    explore_bytes(reads, 10, true);
  }
  const auto writes = [&]() -> Task<> {
    auto ends = duplex(random_size_up_to(6));
    auto receiving = spawn(rouse::read_to_end(ends.second, any_size));
    const bool is_whole = (co_await under_test(ends.first.write_all(text))).has_value();
    ends.first.close();
    const std::string received = *co_await receiving;
    CHECK(text.starts_with(received));
    if (is_whole) CHECK(received == text);
  };
  explore_bytes(writes, 10, true);
}

TEST_CASE("read_to_end: the limit is exact, and one byte more fails without waiting for the end") {
  for (const std::size_t limit : {0, 1, 15, 256, 513, 514, 4096, 300'001}) {
    CAPTURE(limit);
    const std::string text = numbered_text(limit);
    DuplexStream whole = stream_holding(text);
    const std::string received = *block_on(rouse::read_to_end(whole, limit));
    CHECK((received == text));
    CHECK(received.capacity() <= limit + 32);

    auto [near, far] = duplex(any_size);
    CHECK(block_on(near.write_all(text + "+rest")));
    CHECK(block_on(rouse::read_to_end(far, limit)).error() == Errc::too_long);
    CHECK(bytes_ready_in(far) == "rest");
  }
}

TEST_CASE("read_to_end: memory follows the bytes and not the limit, and the string grows geometrically") {
  for (const std::size_t size : {0, 1000, 1'000'000}) {
    EagerStream stream{.left = size, .most_at_once = 1000};
    auto reading = rouse::read_to_end(stream, any_size);
    Poller poller;
    const std::size_t before = allocations_on_this_thread();
    const std::string received = *poller.poll(reading).take();
    CHECK(allocations_on_this_thread() - before < 16);
    CHECK(received.size() == size);
    CHECK(received.capacity() <= 2 * size + 512);
  }
}

TEST_CASE("read_to_end: an error is passed on, and an endless stream lets the task yield") {
  EagerStream broken{.left = 10, .read_error = make_error_code(std::errc::io_error)};
  CHECK(block_on(rouse::read_to_end(broken, 100)).error() == std::errc::io_error);

  EagerStream endless{.left = any_size, .most_at_once = 1};
  const auto test = [&]() -> Task<> {
    const auto first = co_await select(rouse::read_to_end(endless, 100'000), yield_now());
    CHECK(first.index() == 1);
  };
  Runtime({.workers = 1}).block_on(test);
}

TEST_CASE("take: it reads no byte too many, and tells a short stream from a whole one") {
  auto [near, far] = duplex(100);
  CHECK(block_on(near.write_all("headbody")));
  auto head = take(far, 4);
  CHECK(&head.stream() == &far);
  CHECK(*block_on(rouse::read_to_end(head, any_size)) == "head");
  CHECK(head.remaining() == 0);
  // The inner stream has not ended, so a read past the count would wait for ever.
  auto body = take(take(far, std::numeric_limits<std::uint64_t>::max()), 4);
  CHECK(*block_on(rouse::read_to_end(body, any_size)) == "body");
  CHECK_MISUSE(static_cast<void>(block_on(body.read({}))), "empty buffer");

  auto owner = take(stream_holding("abc"), 5);
  CHECK(*block_on(rouse::read_to_end(owner, any_size)) == "abc");
  CHECK(owner.remaining() == 2);

  auto broken = take(EagerStream{.left = 1, .read_error = make_error_code(std::errc::io_error)}, 5);
  CHECK(block_on(rouse::read_to_end(broken, any_size)).error() == std::errc::io_error);
  CHECK(broken.remaining() == 4);
}

TEST_CASE("take: the parts are the same however the bytes are split, and wherever a read is cancelled") {
  const auto test = [&]() -> Task<> {
    const std::string text = numbered_text(random_size_up_to(2000));
    const std::size_t cut = random_size_up_to(text.size() + 1) - 1;
    auto ends = duplex(random_size_up_to(600));
    auto sending = spawn(send_in_random_pieces(ends.first, text));
    auto head = take(ends.second, cut);
    std::string buffer(random_size_up_to(50), ' ');
    const std::optional<Result<std::size_t>> count = co_await under_test(head.read(buffer));
    const std::size_t size = count ? **count : 0;
    CHECK(head.remaining() == cut - size);
    co_await expect_whole_stream(head, std::string_view(text).substr(size, cut - size));
    co_await expect_whole_stream(ends.second, std::string_view(text).substr(cut));
    co_await sending;
  };
  explore_bytes(test, 50, true);
}

TEST_CASE("bytes: a peer that is still writing gets the last answer of a side that lingers") {
  const auto test = []() -> Task<> {
    Connection tcp = co_await connect_pair();
    const auto answer = [&]() -> Task<> {
      (co_await tcp.server.write_all("refused")).value();
      const std::optional<Result<void>> first = co_await under_test(shutdown_and_linger(tcp.server, 1h));
      if (!first) (co_await shutdown_and_linger(tcp.server, 1h)).value();
      if (first) first->value();
      tcp.server.close();
    };
    const auto ask = [&]() -> Task<> {
      const std::string request = numbered_text(10'000);
      (co_await tcp.client.write_all(request)).value();
      const std::string said = *co_await rouse::read_to_end(tcp.client, any_size);
      CHECK(said == "refused");
      tcp.client.close();
    };
    co_await join(answer(), ask());
  };
  explore_bytes(test, 5, true);
}

TEST_CASE("bytes: lingering ends at its limit if the peer never ends, and at an error") {
  auto silent = duplex(10);
  CHECK(block_on(shutdown_and_linger(silent.first, 1ms)).error() == Errc::elapsed);
  CHECK(block_on(rouse::read_to_end(silent.second, 1))->empty());
  EagerStream endless;
  endless.left = any_size;
  CHECK(block_on(shutdown_and_linger(endless, 1ms)).error() == Errc::elapsed);
  endless.left = 0;
  endless.read_error = std::make_error_code(std::errc::connection_reset);
  CHECK(block_on(shutdown_and_linger(endless, 1h)).error() == std::errc::connection_reset);
}

}  // namespace
}  // namespace rouse::test
