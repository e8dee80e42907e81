// `duplex`, `read_to_end`, `take`, `copy_bidirectional` and `shutdown_and_linger`.
#include <algorithm>
#include <array>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <rouse/rouse.hpp>

#include "support/allocations.hpp"
#include "support/executors.hpp"
#include "support/loopback.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

constexpr std::size_t any_size = std::numeric_limits<std::size_t>::max();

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
DuplexStream stream_holding(std::string_view text) {
  auto ends = duplex(any_size);
  block_on(ends.first.write_all(text)).value();
  return std::move(ends.second);
}

/// Returns the bytes that `stream` has ready.
std::string bytes_ready_in(ReaderRef stream) {
  std::string buffer(10'000, ' ');
  auto reading = read_some(stream, buffer);
  auto answer = Poller().poll(reading);
  return buffer.substr(0, answer.is_ready() ? *answer.take() : 0);
}

std::size_t random_size_up_to(std::size_t most) { return 1 + rouse::random() % most; }

Task<> send_in_random_pieces(WriterRef stream, std::string_view text) {
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, random_size_up_to(700));
    text.remove_prefix(*co_await write_some(stream, piece));
  }
  (co_await shutdown_write(stream)).value();
}

Task<> expect_whole_stream(ReaderRef stream, std::string_view text) {
  const std::string received = *co_await rouse::read_to_end(stream, text.size());
  CHECK((received == text));
}

/// With `cancels`, each seed runs again for each wait of the future under test.
void explore_bytes(const std::function<Task<>()>& test, std::uint64_t seeds, bool cancels = false) {
  const Explored explored =
      explore(test, {.seeds = seeds, .cancel_at_each_wait = cancels, .simulation = {.spurious_polls = true}});
  if (cancels) CHECK(explored.runs > explored.seeds);
}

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

TEST_CASE("copy_bidirectional: an end is passed on as a half-close, and the other direction goes on") {
  auto [client, a] = duplex(100);
  auto [b, server] = duplex(100);
  CHECK_MISUSE(static_cast<void>(copy_bidirectional(a, a)), "one stream twice");
  Poller poller;
  auto copying = copy_bidirectional(a, b);
  CHECK(poller.poll(copying).is_pending());
  CHECK(Description(copying).entries == Strings{"(", "a stream, to read", ")", "(", "a stream, to read", ")"});

  CHECK(block_on(client.write_all("question")));
  CHECK(client.shutdown_write());
  CHECK(poller.poll(copying).is_pending());
  CHECK(Description(copying).entries == Strings{"(", "a stream, to read", ")"});
  CHECK(*block_on(rouse::read_to_end(server, 100)) == "question");

  CHECK(block_on(server.write_all("answer")));
  server.close();
  CHECK((*poller.poll(copying).take() == CopiedBytes{.a_to_b = 8, .b_to_a = 6}));
  CHECK(*block_on(rouse::read_to_end(client, 100)) == "answer");
}

TEST_CASE("copy_bidirectional: an error ends the call at once, and is not passed on as an end") {
  for (const bool is_first : {false, true}) {
    EagerStream broken{.left = 3, .read_error = make_error_code(std::errc::connection_reset)};
    auto [silent, peer] = duplex(100);
    auto copying = is_first ? copy_bidirectional(broken, silent) : copy_bidirectional(silent, broken);
    CHECK(Poller().poll(copying).take().error() == std::errc::connection_reset);
    CHECK(block_on(silent.write_all("+")));
    CHECK(bytes_ready_in(peer).size() == 4);
  }
}

TEST_CASE("copy_bidirectional: an answer that is ready is passed on, though a write to its sender fails") {
  auto [client, a] = duplex(100);
  DuplexStream b = stream_holding("refused");
  CHECK(block_on(client.write_all("upload")));
  CHECK(block_on(copy_bidirectional(a, b)).error() == std::errc::broken_pipe);
  CHECK(bytes_ready_in(client) == "refused");
}

TEST_CASE("copy_bidirectional: it waits for a shutdown, which may fail only because the peer has closed") {
  using enum std::errc;
  for (const std::errc error : {broken_pipe, connection_reset, not_connected, io_error}) {
    EagerStream a{.left = 1};
    EagerStream b{.left = 2, .shutdown_answer = pending};
    auto copying = copy_bidirectional(a, b);
    CHECK(Poller().poll(copying).is_pending());
    CHECK(Description(copying).entries == Strings{"(", "a stream, to write", ")"});
    b.shutdown_answer = Result<void>(error);
    const Result<CopiedBytes> expected = error == io_error ? Result<CopiedBytes>(error) : CopiedBytes{1, 2};
    CHECK((Poller().poll(copying).take() == expected));
    CHECK(a.shutdowns == 1);
  }
}

TEST_CASE("copy_bidirectional: two endless directions get equal turns, and let the task yield") {
  EagerStream a{.left = 100'000, .most_at_once = 1};
  EagerStream b = a;
  const auto test = [&]() -> Task<> {
    const auto first = co_await select(copy_bidirectional(a, b), yield_now());
    CHECK(first.index() == 1);
  };
  Runtime({.workers = 1}).block_on(test);
  CHECK(a.written > 0);
  CHECK(a.written == b.written);
}

TEST_CASE("copy_bidirectional: every byte arrives, whatever the splits and capacities") {
  const auto test = []() -> Task<> {
    const std::string up = numbered_text(random_size_up_to(3000) - 1);
    const std::string down = numbered_text(random_size_up_to(3000) - 1);
    auto memory = duplex(random_size_up_to(random_size_up_to(1000)));
    Connection tcp = co_await connect_pair();
    auto copying = spawn(copy_bidirectional(memory.second, tcp.client));
    co_await join(send_in_random_pieces(memory.first, up), expect_whole_stream(tcp.server, up),
                  send_in_random_pieces(tcp.server, down), expect_whole_stream(memory.first, down));
    const CopiedBytes copied = *co_await copying;
    CHECK(copied.a_to_b == up.size());
    CHECK(copied.b_to_a == down.size());
  };
  explore_bytes(test, 60);
}

TEST_CASE("copy_bidirectional: a cancelled call has copied a first part in each direction") {
  const std::string text = numbered_text(12);
  const auto test = [&]() -> Task<> {
    auto left = duplex(random_size_up_to(6));
    auto right = duplex(random_size_up_to(6));
    const auto exchange = [&](DuplexStream& end) -> Task<std::string> {
      const auto send = [&]() -> Task<> {
        const Result<void> written = co_await end.write_all(text);
        if (written) end.shutdown_write().value();
      };
      co_return *std::get<1>(co_await join(send(), rouse::read_to_end(end, any_size)));
    };
    std::array<JoinHandle<std::string>, 2> peers{spawn(exchange(left.first)), spawn(exchange(right.first))};
    const bool is_whole = (co_await under_test(copy_bidirectional(left.second, right.second))).has_value();
    left.second.close();
    right.second.close();
    for (JoinHandle<std::string>& peer : peers) {
      const std::string received = co_await peer;
      CHECK(text.starts_with(received));
      if (is_whole) CHECK(received == text);
    }
  };
  explore_bytes(test, 10, true);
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

TEST_CASE("bytes: four tasks talk through a relay between a duplex pipe and TCP, on each executor") {
  const std::string text = numbered_text(50'000);
  Runtime home({.workers = 1});
  on_each_executor([&](Executor& executor) {
    auto memory = duplex(300);
    Connection tcp = home.block_on(connect_pair());
    executor.start([&]() -> Task<> {
      const CopiedBytes copied = *co_await copy_bidirectional(memory.second, tcp.client);
      CHECK((copied == CopiedBytes{text.size(), text.size()}));
    });
    executor.start([&] { return send_in_random_pieces(memory.first, text); });
    executor.start([&] { return send_in_random_pieces(tcp.server, text); });
    executor.start([&] { return expect_whole_stream(memory.first, text); });
    executor.start([&] { return expect_whole_stream(tcp.server, text); });
    executor.join();
  });
}

}  // namespace
}  // namespace rouse::test
