#include <array>
#include <string>

#include "framing/fixtures.hpp"
#include "support/executors.hpp"

namespace rouse::test {
namespace {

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

TEST_CASE("copy_bidirectional: four tasks talk through a relay between a duplex pipe and TCP, on each executor") {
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
