// `peek`, `readable`, `writable`, `try_read` and `try_write` on streams.
#include "sockets.hpp"
#include "support/executors.hpp"

namespace rouse::test {
namespace {

Task<> write_when_ready(const StreamSocket& stream, std::string_view text) {
  while (!text.empty()) {
    (co_await stream.writable()).value();
    // No other task writes, so the readiness cannot be stale.
    text.remove_prefix(*stream.try_write(text));
  }
  stream.shutdown_write().value();
}

/// Takes turns between the ways to read, with sizes that leave some reads short and make others fill their buffers.
Task<std::string> read_in_every_way(const StreamSocket& stream) {
  std::string text;
  std::array<char, 8192> storage{};
  for (std::size_t round = 0;; ++round) {
    const auto buffer = std::span(storage).first(round % 5 == 0 ? 7 : storage.size());
    if (round % 4 == 1) (co_await stream.readable()).value();
    if (round % 4 == 2) (co_await stream.peek(buffer)).value();
    Result<std::size_t> count = std::errc::operation_would_block;
    if (round % 4 != 3) count = stream.try_read(buffer);
    if (!count && round % 4 != 1 && round % 4 != 2) count = co_await stream.read(buffer);
    if (*count == 0) co_return text;
    text.append(buffer.data(), *count);
  }
}

void check_exact_readiness(const StreamSocket& reader, const StreamSocket& writer) {
  std::string buffer(std::size_t{1} << 16, 'x');
  auto readable = reader.readable();
  CHECK(has_to_wait(readable));
  CHECK(reader.try_read(buffer).error() == std::errc::operation_would_block);
  CHECK(*reader.try_write("") == 0);

  std::size_t unread = 0;
  Result<std::size_t> sent;
  for (; sent; sent = writer.try_write(buffer)) unread += *sent;
  CHECK(sent.error() == std::errc::operation_would_block);
  auto writable = writer.writable();
  CHECK(has_to_wait(writable));
  CHECK(wait(readable).has_value());
  while (unread > 0) unread -= *wait(reader.read(buffer));
  CHECK(wait(writable).has_value());

  readable = reader.readable();
  CHECK(has_to_wait(readable));
  reader.close();
  CHECK(wait(readable).error() == Errc::closed);
  CHECK(reader.try_read(buffer).error() == Errc::closed);
  CHECK(reader.try_write(buffer).error() == Errc::closed);
}

}  // namespace

TEST_CASE("a peek leaves the bytes and the end for the next call") {
  on_kernel_and_simulator([] {
    const Connection ends = wait(connect_pair());
    std::array<char, 8> buffer{};
    auto cancelled = ends.server.peek(buffer);
    CHECK(has_to_wait(cancelled));
    wait(ends.client.write_all("x")).value();
    wait(ends.server.readable()).value();
    cancelled = {};
    // These peeks are short. If one counted as having drained the socket, the next would wait for ever.
    for (int i = 0; i < 3; ++i) CHECK(*wait(ends.server.peek(buffer)) == 1);
    CHECK(std::exchange(buffer[0], ' ') == 'x');
    CHECK(*wait(ends.server.read(buffer)) == 1);
    CHECK(buffer[0] == 'x');
    ends.client.close();
    CHECK(*wait(ends.server.peek(buffer)) == 0);
    CHECK(*ends.server.try_read(buffer) == 0);
    CHECK_MISUSE(static_cast<void>(wait(ends.server.peek({}))), "empty buffer");
    CHECK_MISUSE(static_cast<void>(ends.server.try_read({})), "empty buffer");
  });
}

TEST_CASE("a peek reports a reset, and leaves it for a read") {
  on_kernel_and_simulator([] {
    const Connection ends = wait(connect_pair());
    wait(ends.client.write_all("x")).value();
    wait(ends.server.readable()).value();
    ends.server.close();  // The unread byte makes this a reset.
    std::array<char, 8> buffer{};
    for (int i = 0; i < 2; ++i) CHECK(wait(ends.client.peek(buffer)).error() == std::errc::connection_reset);
    CHECK(wait(ends.client.readable()).has_value());
    CHECK(wait(ends.client.writable()).has_value());
    CHECK(ends.client.try_read(buffer).error() == std::errc::connection_reset);
    CHECK(*wait(ends.client.peek(buffer)) == 0);
    CHECK(ends.client.try_write("x").error() == std::errc::broken_pipe);
  });
}

// On the kernel's TCP, a late acknowledgement could make room at any time.
TEST_CASE("readable and writable wait exactly when the try calls would block") {
  on_kernel([] {
    const auto ends = *UnixStream::pair();
    check_exact_readiness(ends.first, ends.second);
  });
  const auto scenario = [] {
    const Connection ends = wait(connect_pair());
    check_exact_readiness(ends.client, ends.server);
  };
  explore([&] { return fiber(scenario); }, {.seeds = 10});
}

TEST_CASE("try_read finds bytes of which no event has told") {
  on_kernel([] {
    const TcpListener listener = *TcpListener::bind("127.0.0.1:0");
    const TcpStream client = *wait(TcpStream::connect(listener.local_address()));
    const TcpStream server = *wait(listener.accept());
    std::array<char, 8> buffer{};
    // Each read is short, so it marks the socket as not ready, and the socket has never entered the epoll set.
    for (int i = 0; i < 3; ++i) {
      CHECK(*client.try_write("x") == 1);
      block_until_kernel_reports(server.native_handle(), POLLIN);
      CHECK(*server.try_read(buffer) == 1);
    }
    CHECK(*client.try_write("x") == 1);
    CHECK(wait(server.readable()).has_value());
    // Code that reads through the native handle leaves no stale readiness behind.
    CHECK(recv(server.native_handle(), buffer.data(), buffer.size(), 0) == 1);
    auto readable = server.readable();
    CHECK(has_to_wait(readable));
  });
}

TEST_CASE("the try calls need no runtime, and do not cross into a simulation") {
  const auto ends = *UnixStream::pair();
  std::array<char, 8> buffer{};
  CHECK(*ends.first.try_write("abc") == 3);
  simulate(1, fiber([&] { CHECK_MISUSE(static_cast<void>(ends.second.try_read(buffer)), "real I/O"); }));
  CHECK(*ends.second.try_read(buffer) == 3);
}

TEST_CASE("a mix of peeks, waits and try calls loses no event, under any executor") {
  Runtime home({.workers = 1});
  const std::string text = numbered_text(scaled(1'000'000));
  on_each_executor([&](Executor& executor) {
    Connection ends = home.block_on(connect_pair());
    const int small = 64 * 1024;  // makes the writer wait too
    REQUIRE(setsockopt(ends.client.native_handle(), SOL_SOCKET, SO_SNDBUF, &small, sizeof small) == 0);
    executor.start([&] { return write_when_ready(ends.client, text); });
    executor.start([&]() -> Task<> {
      const std::string received = co_await read_in_every_way(ends.server);
      const bool is_intact = received == text;
      CHECK(is_intact);
    });
    executor.join();
  });
}

TEST_CASE("a mix of peeks, waits and try calls loses no event in the simulator") {
  const auto scenario = [] {
    const Connection ends = wait(connect_pair());
    const std::string text = numbered_text(2000);
    const auto results = wait(join(write_when_ready(ends.client, text), read_in_every_way(ends.server)));
    CHECK(std::get<1>(results) == text);
  };
  explore([&] { return fiber(scenario); }, {.seeds = 20, .simulation = {.network = {.window = 64}}});
}

// poll(2) calls a Unix-domain socket writable only while three quarters of its buffer are free.
TEST_CASE("a wait for writable does not hold up a write for which there is room") {
  on_kernel([] {
    const auto ends = *UnixStream::pair();
    const auto size = static_cast<std::size_t>(option_of(ends.first.native_handle(), SOL_SOCKET, SO_SNDBUF));
    wait(ends.first.write_all(std::string(size / 2, 'x'))).value();
    auto writable = ends.first.writable();
    REQUIRE(has_to_wait(writable));
    auto beside = ends.first.write("x");
    CHECK_FALSE(has_to_wait(beside));
    writable = {};
    auto after = ends.first.write("x");
    CHECK_FALSE(has_to_wait(after));
  });
}

TEST_CASE("shutdown_write ends a wait for writable") {
  on_kernel_and_simulator([] {
    const Connection ends = wait(connect_pair());
    const std::string text(std::size_t{1} << 16, 'x');
    while (ends.client.try_write(text)) {
    }
    auto writable = spawn(ends.client.writable());
    wait(yield_now());
    ends.client.shutdown_write().value();
    CHECK(wait(writable).has_value());
    CHECK(wait(ends.client.write("x")).error() == std::errc::broken_pipe);
  });
}

}  // namespace rouse::test
