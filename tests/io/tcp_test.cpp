#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <rouse/rouse.hpp>

#include "io/native_address.hpp"
#include "io/system_descriptor.hpp"
#include "support/descriptors.hpp"
#include "support/executors.hpp"
#include "support/loopback.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

/// This is more bytes than the kernel buffers for a connection.
constexpr std::size_t flood_size = std::size_t{32} << 20;

Task<> send_and_shut_down(const TcpStream& stream, const std::string& text) {
  (co_await stream.write_all(text)).value();
  stream.shutdown_write().value();
}

/// Stages a race: a write gets the connection's reset and is slow to return, while a read finds the end of the stream.
class ResetInMidWrite final : public detail::Descriptor {
 public:
  detail::Raw send(std::span<const Bytes>) noexcept override {
    is_writing = true;
    eventually([&] { return has_read.load(); });
    std::this_thread::sleep_for(20ms);  // a read that wrongly fails to wait returns in this time
    return -ECONNRESET;
  }
  detail::CallResult receive(std::span<std::byte>) noexcept override {
    has_read = true;
    return 0;
  }

  Result<void> ensure_registered() override { return {}; }
  detail::Raw accept(std::shared_ptr<Descriptor>&) noexcept override { return -EINVAL; }
  detail::Raw connect() noexcept override { return -EISCONN; }
  detail::Raw shutdown_write() noexcept override { return -ENOTCONN; }
  int take_error() noexcept override { return 0; }
  detail::Raw set_option(int, int, int) noexcept override { return 0; }
  int native_handle() const noexcept override { return -1; }

  std::atomic<bool> is_writing = false;
  std::atomic<bool> has_read = false;

 private:
  void release() noexcept override {}
};

}  // namespace

TEST_CASE("one task reads while another writes, under any executor") {
  Runtime home({.workers = 1});
  const std::string text = numbered_text(scaled(8'000'000));
  on_each_executor([&](Executor& executor) {
    Connection ends = home.block_on(connect_pair());
    executor.start([&] { return send_and_shut_down(ends.client, text); });
    executor.start([&]() -> Task<> {
      const Result<std::uint64_t> copied = co_await copy(ends.server, ends.server);
      CHECK(*copied == text.size());
      ends.server.close();
    });
    executor.start([&]() -> Task<> {
      const bool is_intact = co_await read_to_end(ends.client) == text;
      CHECK(is_intact);
    });
    executor.join();
  });
}

TEST_CASE("many connections make round trips on their own runtime, over IPv4 and IPv6") {
  const auto talk = [](std::string where) -> Task<> {
    Connection ends = co_await connect_pair(where);
    CHECK(ends.client.peer_address() == ends.server.local_address());
    CHECK(ends.client.local_address() == ends.server.peer_address());
    auto echo = spawn(copy(ends.server, ends.server));
    for (int round = 0; round < scaled(500); ++round) {
      const std::string sent = std::to_string(round);
      std::string back(sent.size(), ' ');
      (co_await ends.client.write_all(sent)).value();
      (co_await ends.client.read_exact(back)).value();
      CHECK(back == sent);
    }
    ends.client.close();
    (co_await echo).value();
  };
  on_each_runtime([&](Runtime& runtime) {
    std::vector<JoinHandle<>> talks;
    for (int i = 0; i < 20; ++i)
      talks.push_back(runtime.spawn(talk(i % 2 == 1 && has_ipv6() ? "[::1]:0" : "127.0.0.1:0")));
    block_on(join_all(std::move(talks)));
    CHECK(runtime.metrics().sockets == 0);
  });
}

TEST_CASE("several tasks accept on one listener, and each connection goes to one") {
  Runtime home({.workers = 1});
  on_each_executor([&](Executor& executor) {
    const TcpListener listener = *TcpListener::bind("127.0.0.1:0");
    CHECK(home.block_on(timeout(0s, listener.accept())).error() == Errc::elapsed);
    std::atomic<int> accepted = 0;
    for (int i = 0; i < 3; ++i) {
      executor.start([&]() -> Task<> {
        for (;;) {
          const Result<TcpStream> peer = co_await listener.accept();
          if (peer.error() == Errc::closed) co_return;
          accepted += peer.has_value() ? 1 : 0;
        }
      });
    }
    for (int i = 0; i < 30; ++i) CHECK(home.block_on(TcpStream::connect(listener.local_address())).has_value());
    eventually([&] { return accepted == 30; });
    listener.close();
    executor.join();
    CHECK(accepted == 30);
  });
}

TEST_CASE("a read in a select with a timer loses no byte, and neither starves") {
  Runtime home({.workers = 1});
  const std::string text = numbered_text(scaled(50'000));
  on_each_executor([&](Executor& executor) {
    const Connection ends = home.block_on(connect_pair());
    executor.start([&] { return send_and_shut_down(ends.client, text); });
    executor.start([&]() -> Task<> {
      std::string received;
      int ticks = 0;
      for (std::array<char, 7> buffer{};;) {
        const auto first = co_await select(ends.server.read(buffer), sleep(0s));
        if (first.index() == 1) {
          ++ticks;
        } else if (*std::get<0>(first) == 0) {
          break;
        } else {
          received.append(buffer.data(), *std::get<0>(first));
        }
      }
      CHECK(received == text);
      CHECK(ticks > 0);
    });
    executor.join();
  });
}

TEST_CASE("a cancelled read or accept has taken nothing") {
  Runtime home({.workers = 1});
  const Connection ends = home.block_on(connect_pair());
  const TcpListener listener = *TcpListener::bind("127.0.0.1:0");
  CHECK(home.block_on(timeout(0s, listener.accept())).error() == Errc::elapsed);
  std::array<char, 1> buffer{};
  TcpStream client;
  const auto cancel_at_each_stage = [](auto make, auto make_ready) {
    Poller poller;
    auto unpolled = make();
    CHECK(poller.cancel(unpolled));
    for (const bool woken : {false, true}) {
      auto future = make();
      CHECK(poller.poll(future).is_pending());
      if (woken) make_ready();
      eventually([&] { return !woken || poller.wakes() > 0; });
      CHECK(poller.cancel(future));
    }
    eventually([&] { return poller.clones() == 0; });
    return block_on(make());
  };
  CHECK(*cancel_at_each_stage([&] { return ends.server.read(buffer); },
                              [&] { block_on(ends.client.write_all("x")).value(); }) == 1);
  CHECK(buffer[0] == 'x');
  const Result<TcpStream> peer =
      cancel_at_each_stage([&] { return listener.accept(); },
                           [&] { client = *home.block_on(TcpStream::connect(listener.local_address())); });
  CHECK(peer->peer_address() == client.local_address());
}

TEST_CASE("a refused connection and a port in use give the system's errors") {
  Runtime runtime({.workers = 1});
  const Connection ends = runtime.block_on(connect_pair());
  // The open connection keeps other sockets from taking the port of its closed listener.
  CHECK(runtime.block_on(TcpStream::connect(ends.server.local_address())).error() == std::errc::connection_refused);

  const TcpListener listener = *TcpListener::bind("127.0.0.1:0", {.reuse_port = true});
  CHECK(TcpListener::bind(listener.local_address()).error() == std::errc::address_in_use);
  CHECK(TcpListener::bind(listener.local_address(), {.reuse_port = true}).has_value());
}

TEST_CASE("a socket that the kernel connects to itself is refused, and leaves the port free") {
  for (const std::string where : {"127.0.0.1:0", "0.0.0.0:0", "[::1]:0", "[::]:0", "[::1%1]:0"}) {
    if (where.starts_with('[') && !has_ipv6()) continue;
    CAPTURE(where);
    // About once in 28,000 tries, the kernel picks the peer's port for this end too. Binding first forces that case.
    const detail::NativeAddress own(*SocketAddress::parse(where));
    const auto socket = *detail::SystemDescriptor::open_socket(own.family(), SOCK_STREAM);
    REQUIRE(bind(socket->native_handle(), own.get(), own.size) == 0);
    const std::uint16_t port = detail::socket_address(socket->native_handle(), getsockname)->port();
    const SocketAddress called = SocketAddress::parse(where)->with_port(port);
    socket->peer = called;
    REQUIRE(socket->connect() == -EAGAIN);
    block_until_kernel_reports(socket->native_handle(), POLLOUT);
    CHECK(socket->connect() == -ECONNREFUSED);
    socket->close();
    CHECK(TcpListener::bind(called).has_value());
  }
}

TEST_CASE("a read reports a reset that a write on another thread is taking") {
  const auto connection = std::make_shared<ResetInMidWrite>();
  const TcpStream stream(connection);
  const std::jthread writer([&] { CHECK(block_on(stream.write("x")).error() == std::errc::connection_reset); });
  eventually([&] { return connection->is_writing.load(); });
  std::array<char, 1> buffer{};
  CHECK(block_on(stream.read(buffer)).error() == std::errc::connection_reset);
}

TEST_CASE("an AsyncFd is only said to be not connected if it never was") {
  Runtime runtime({.workers = 1});
  const Connection ends = runtime.block_on(connect_pair());
  reset_connection(ends.server);
  block_until_kernel_reports(ends.client.native_handle(), POLLHUP);
  CHECK(AsyncFd(ends.client.native_handle()).shutdown_write().error() == std::errc::connection_reset);
  const detail::OwnedFd unconnected(socket(AF_INET, SOCK_STREAM, 0));
  CHECK(AsyncFd(unconnected.get()).shutdown_write().error() == std::errc::not_connected);
}

TEST_CASE("a reset in mid-write is an error, and raises no SIGPIPE") {
  const std::string flood(flood_size, 'x');
  on_each_runtime([&](Runtime& runtime) {
    const Connection ends = runtime.block_on(connect_pair());
    auto writing = runtime.spawn(ends.client.write_all(flood));
    block_until_kernel_reports(ends.server.native_handle(), POLLIN);
    reset_connection(ends.server);
    CHECK(block_on(writing).error() == std::errc::connection_reset);
    CHECK(block_on(ends.client.write("x")).error() == std::errc::broken_pipe);
    CHECK(ends.client.peer_address() == ends.server.local_address());
  });
}

TEST_CASE("a peer that never reads holds up its writer alone, which a timeout or a close frees") {
  Runtime runtime({.workers = 1});
  const std::string flood(flood_size, 'x');
  const Connection ends = runtime.block_on(connect_pair());
  CHECK(runtime.block_on(timeout(20ms, ends.client.write_all(flood))).error() == Errc::elapsed);
  Poller poller;
  auto writing = ends.client.write_all(flood);
  REQUIRE(poller.poll(writing).is_pending());
  ends.client.close();
  eventually([&] { return poller.wakes() == 1; });
  CHECK(poller.poll(writing).take().error() == Errc::closed);
}

TEST_CASE("data and the close that arrive in one event are both seen") {
  Runtime runtime({.workers = 1});
  Connection ends = runtime.block_on(connect_pair());
  auto reading = runtime.spawn(read_to_end(ends.server));
  // This task keeps the only worker from polling epoll until both the data and the close have arrived.
  runtime.block_on([&]() -> Task<> {
    (co_await ends.client.write_all("last words")).value();
    ends.client.close();
    block_until_kernel_reports(ends.server.native_handle(), POLLRDHUP);
  });
  CHECK(block_on(reading) == "last words");
}

TEST_CASE("a read that urgent data cuts short is not taken for the last") {
  Runtime runtime({.workers = 1});
  const Connection ends = runtime.block_on(connect_pair());
  ends.client.set_no_delay().value();
  std::string received(4, ' ');
  auto reading = runtime.spawn(ends.server.read_exact(received));
  runtime.block_on([&]() -> Task<> {
    CHECK(send(ends.client.native_handle(), "ab!", 3, MSG_OOB) == 3);
    (co_await ends.client.write_all("cd")).value();
  });
  CHECK(block_on(reading).has_value());
  CHECK(received == "abcd");
}

TEST_CASE("reads that fill their buffers learn whether bytes are left, and miss neither those nor the end") {
  Runtime runtime({.workers = 1});
  const Connection ends = runtime.block_on(connect_pair());
  ends.client.set_no_delay().value();
  runtime.block_on([&]() -> Task<> {
    std::string word(2, ' ');
    for (int round = 0; round < 4; ++round) {
      (co_await ends.client.write_all("abcd")).value();
      (co_await ends.server.read_exact(word)).value();
      (co_await ends.server.read_exact(word)).value();
      CHECK(word == "cd");
      const auto nothing = co_await timeout(0s, ends.server.read(word));
      CHECK_FALSE(nothing.has_value());
    }
    CHECK(option_of(ends.server.native_handle(), IPPROTO_TCP, TCP_INQ) == 1);
    co_await send_and_shut_down(ends.client, word);
    (co_await ends.server.read_exact(word)).value();
    const Result<std::size_t> end = co_await ends.server.read(word);
    CHECK(*end == 0);
  });
}

TEST_CASE("a socket that has so far waited only to read can wait to write") {
  Runtime runtime({.workers = 1});
  Connection ends = runtime.block_on(connect_pair());
  const std::string flood(flood_size, 'x');
  Poller poller;
  auto writing = ends.server.write_all(flood);
  REQUIRE(poller.poll(writing).is_pending());
  auto reading = runtime.spawn(read_to_end(ends.client));
  eventually([&] { return poller.wakes() > 0; });
  ends.server.close();
  CHECK_FALSE(block_on(reading).empty());
}

TEST_CASE("an accepted connection knows its address after it is closed, though the listener has every interface") {
  Runtime runtime({.workers = 1});
  const TcpListener listener = *TcpListener::bind("0.0.0.0:0");
  const TcpStream client = *runtime.block_on(TcpStream::connect(listener.local_address()));
  const TcpStream server = *runtime.block_on(listener.accept());
  server.close();
  CHECK(server.local_address().ip() == "127.0.0.1");
  CHECK(server.local_address() == client.peer_address());
}

TEST_CASE("after a half-close the other direction still works") {
  Runtime runtime({.workers = 1});
  Connection ends = runtime.block_on(connect_pair());
  block_on(send_and_shut_down(ends.client, "ask"));
  std::string too_much(4, ' ');
  CHECK(block_on(ends.server.read_exact(too_much)).error() == Errc::end_of_stream);
  block_on(send_and_shut_down(ends.server, "answer"));
  CHECK(block_on(read_to_end(ends.client)) == "answer");
}

TEST_CASE("a vectored write sends any number of pieces in order") {
  Runtime runtime({.workers = 2});
  Connection ends = runtime.block_on(connect_pair());
  const std::string text = numbered_text(6'000'000);
  std::vector<Bytes> pieces;
  for (std::string_view rest = text; !rest.empty(); rest.remove_prefix(pieces.back().size())) {
    pieces.emplace_back(rest.substr(0, pieces.size() % 3 == 0 ? 0 : pieces.size()));
  }
  auto reading = runtime.spawn(read_to_end(ends.server));
  CHECK(*block_on(ends.client.write_vectored({})) == 0);
  CHECK(block_on(ends.client.write_all_vectored(pieces)).has_value());
  ends.client.close();
  const bool is_intact = block_on(reading) == text;
  CHECK(is_intact);
}

TEST_CASE("options reach the kernel, and descriptors are closed on exec") {
  Runtime runtime({.workers = 1});
  const Connection ends = runtime.block_on(connect_pair());
  ends.client.set_no_delay().value();
  ends.client.set_keep_alive({.idle = 7s}).value();
  CHECK(option_of(ends.client.native_handle(), IPPROTO_TCP, TCP_NODELAY) == 1);
  CHECK(option_of(ends.client.native_handle(), SOL_SOCKET, SO_KEEPALIVE) == 1);
  CHECK(option_of(ends.client.native_handle(), IPPROTO_TCP, TCP_KEEPIDLE) == 7);
  CHECK(ends.client.set_keep_alive({.idle = 0s}).error() == std::errc::invalid_argument);
  const TcpListener listener = *TcpListener::bind("127.0.0.1:0");
  for (const int fd : {ends.client.native_handle(), ends.server.native_handle(), listener.native_handle()}) {
    CHECK(fcntl(fd, F_GETFD) == FD_CLOEXEC);
  }
}

TEST_CASE("closing or destroying a socket wakes the futures that wait on it") {
  Runtime home({.workers = 1});
  on_each_executor([&](Executor& executor) {
    Connection ends = home.block_on(connect_pair());
    std::array<char, 1> buffer{};
    auto reading = ends.server.read(buffer);
    std::atomic<bool> has_polled = false;
    auto watched = poll_fn([&](Context& cx) {
      Poll<Result<std::size_t>> answer = reading.poll(cx);
      has_polled = true;
      return answer;
    });
    executor.start([&]() -> Task<> {
      const Result<std::size_t> count = co_await watched;
      CHECK(count.error() == Errc::closed);
    });
    eventually([&] { return has_polled.load(); });
    ends.server = TcpStream();
    executor.join();
  });
}

TEST_CASE("misuse of a socket names its cause") {
  std::array<char, 1> buffer{};
  CHECK_MISUSE(static_cast<void>(TcpStream().read(buffer)), "this socket is empty");
  const TcpListener listener = *TcpListener::bind("127.0.0.1:0");
  CHECK_MISUSE(static_cast<void>(block_on(listener.accept())), "first polled with no runtime");

  Runtime runtime({.workers = 1});
  Connection ends = runtime.block_on(connect_pair());
  std::string empty;
  CHECK_MISUSE(static_cast<void>(block_on(ends.server.read(empty))), "empty buffer");
  CHECK_MISUSE(static_cast<void>(block_on(BufferedReader(ends.server).read(empty))), "empty buffer");
  CHECK(block_on(ends.server.read_exact(empty)).has_value());
  ends.server.close();
  CHECK(ends.server.native_handle() == -1);
  CHECK(ends.server.set_no_delay().error() == Errc::closed);
}

}  // namespace rouse::test
