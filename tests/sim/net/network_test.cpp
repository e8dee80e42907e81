#include <set>

#include "sim/net/helpers.hpp"

namespace rouse::test {
namespace {

std::error_code write_until_failure(const TcpStream& stream) {
  for (;;) {
    if (const Result<void> sent = wait(stream.write_all("more")); !sent) return sent.error();
  }
}

/// Waits until the connection is over, without any call that would take the socket's error.
void wait_for_hang_up(const TcpStream& socket) {
  if (socket.native_handle() < 0) return wait(sleep(1h));
  block_until_kernel_reports(socket.native_handle(), POLLHUP);
}

/// Returns the client of a server that has closed with bytes unread, which resets the connection.
TcpStream client_after_reset() {
  Connection ends = wait(connect_pair());
  wait(ends.client.write_all("ab")).value();
  if (ends.client.native_handle() < 0) wait(sleep(1h));  // the two bytes may arrive separately
  std::array<char, 1> first{};
  wait(ends.server.read_exact(first)).value();
  ends.server.close();
  wait_for_hang_up(ends.client);
  return std::move(ends.client);
}

}  // namespace

TEST_CASE("simulated TCP delivers everything in order, with half-close") {
  on_kernel_and_simulator([] {
    const std::string text = numbered_text(300'000);
    Connection ends = wait(connect_pair());
    CHECK(ends.client.peer_address() == ends.server.local_address());
    CHECK(ends.client.local_address() == ends.server.peer_address());
    CHECK(ends.client.set_no_delay().has_value());
    auto echo = spawn(fiber([&] {
      wait(copy(ends.server, ends.server)).value();
      ends.server.close();
    }));
    auto reader = spawn(read_to_end(ends.client));
    const std::array<Bytes, 2> pieces{text, "end"};
    wait(ends.client.write_all_vectored(pieces)).value();
    ends.client.shutdown_write().value();
    const bool is_intact = wait(reader) == text + "end";
    CHECK(is_intact);
    CHECK(wait(ends.client.write("late")).error() == std::errc::broken_pipe);
    wait(echo);
  });
}

TEST_CASE("simulated TCP fails as the kernel's does") {
  on_kernel_and_simulator([] {
    const TcpListener listener = *TcpListener::bind("127.0.0.1:0");
    const SocketAddress address = listener.local_address();
    CHECK(TcpListener::bind(address).error() == std::errc::address_in_use);
    const TcpStream unaccepted = *wait(TcpStream::connect(address));
    listener.close();
    std::array<char, 8> buffer{};
    CHECK(wait(unaccepted.read(buffer)).error() == std::errc::connection_reset);
    CHECK(wait(TcpStream::connect(address)).error() == std::errc::connection_refused);

    const Connection closed_early = wait(connect_pair());
    closed_early.server.close();
    CHECK(*wait(closed_early.client.read(buffer)) == 0);
    CHECK(write_until_failure(closed_early.client) == std::errc::broken_pipe);

    const Connection never_reads = wait(connect_pair());
    const std::string flood(std::size_t{simulation_seed() ? 1U : 32U} << 20, 'x');
    CHECK(wait(timeout(20ms, never_reads.client.write_all(flood))).error() == Errc::elapsed);
    never_reads.server.close();
    CHECK(write_until_failure(never_reads.client) == std::errc::connection_reset);
  });
}

TEST_CASE("on both networks, one read and every shutdown_write report a reset, whichever call met it first") {
  on_kernel_and_simulator([] {
    std::array<char, 1> buffer{};
    for (const std::string_view first : {"read", "write", "write_vectored", "shutdown_write"}) {
      CAPTURE(first);
      const TcpStream stream = client_after_reset();
      const std::array<Bytes, 2> pieces{"a", "b"};
      if (first == "write") CHECK(wait(stream.write("x")).error() == std::errc::connection_reset);
      if (first == "write_vectored") CHECK(wait(stream.write_vectored(pieces)).error() == std::errc::connection_reset);
      if (first == "shutdown_write") CHECK(stream.shutdown_write().error() == std::errc::connection_reset);
      CHECK(wait(stream.read(buffer)).error() == std::errc::connection_reset);
      CHECK(*wait(stream.read(buffer)) == 0);
      CHECK(stream.shutdown_write().error() == std::errc::connection_reset);
      CHECK(wait(stream.write("x")).error() == std::errc::broken_pipe);
    }
  });
}

TEST_CASE("on both networks, a connection that ended in order is not said to be reset or unconnected") {
  on_kernel_and_simulator([] {
    std::array<char, 1> buffer{};
    const Connection both_done = wait(connect_pair());
    both_done.client.shutdown_write().value();
    both_done.server.shutdown_write().value();
    for (const TcpStream* stream : {&both_done.client, &both_done.server}) {
      wait_for_hang_up(*stream);
      CHECK(stream->shutdown_write().has_value());
      CHECK(*wait(stream->read(buffer)) == 0);
    }

    const Connection left = wait(connect_pair());
    left.server.close();
    CHECK(*wait(left.client.read(buffer)) == 0);
    wait(left.client.write_all("x")).value();
    wait_for_hang_up(left.client);
    for (int call = 0; call < 2; ++call) CHECK(left.client.shutdown_write().error() == std::errc::broken_pipe);
    CHECK(*wait(left.client.read(buffer)) == 0);
  });
}

TEST_CASE("on both networks, a wildcard reaches this machine, and options have the same limits") {
  on_kernel_and_simulator([] {
    const TcpListener listener = *TcpListener::bind("127.0.0.1:0");
    const TcpStream client = *wait(TcpStream::connect(SocketAddress().with_port(listener.local_address().port())));
    CHECK(client.peer_address() == listener.local_address());
    CHECK(client.set_keep_alive({.idle = 32'767s, .interval = 1s, .probes = 127}).has_value());
    for (const KeepAlive& bad : {KeepAlive{.idle = 0s}, KeepAlive{.interval = 32'768s}, KeepAlive{.probes = 128}}) {
      CHECK(client.set_keep_alive(bad).error() == std::errc::invalid_argument);
    }
  });
}

TEST_CASE("on both networks, two connections cannot have the same four addresses") {
  on_kernel_and_simulator([] {
    const TcpListener first = *TcpListener::bind("127.0.0.1:0");
    const TcpListener second = *TcpListener::bind("127.0.0.1:0");
    const ConnectOptions fixed{.local_address = address_of("127.0.0.9:0").with_port(first.local_address().port())};
    const TcpStream taken = *wait(TcpStream::connect_with(first.local_address(), fixed));
    CHECK(wait(TcpStream::connect_with(first.local_address(), fixed)).error() == std::errc::address_not_available);
    CHECK(wait(TcpStream::connect_with(second.local_address(), fixed)).has_value());
  });
}

TEST_CASE("a simulated reset that comes before connect has returned fails it, as the kernel's does") {
  simulate(1, fiber([] {
             const TcpListener listener = *TcpListener::bind("127.0.0.1:0");
             auto connecting = TcpStream::connect(listener.local_address());
             REQUIRE(Poller().poll(connecting).is_pending());
             wait(sleep(1h));
             listener.close();
             wait(sleep(1h));
             CHECK(wait(connecting).error() == std::errc::connection_reset);
           }));
}

TEST_CASE("a simulated client never has the port of a listener") {
  simulate(1, fiber([] {
             const SocketAddress first = TcpListener::bind("127.0.0.1:0")->local_address();
             const TcpListener listener = *TcpListener::bind(first.with_port(first.port() + 1));
             CHECK(wait(TcpStream::connect(listener.local_address()))->local_address() != listener.local_address());
           }));
}

TEST_CASE("any name can be bound and reached, and a listener on every interface takes them all") {
  simulate(1, fiber([] {
             const TcpListener database = *TcpListener::bind("database:5432");
             const TcpListener web = *TcpListener::bind(":80");
             CHECK(wait(TcpStream::connect("database:5432"))->peer_address() == database.local_address());
             CHECK(wait(TcpStream::connect("cache:5432")).error() == std::errc::connection_refused);
             CHECK(wait(TcpStream::connect("cache:80")).has_value());
             CHECK(wait(TcpStream::connect("[::1]:80")).has_value());
           }));
}

TEST_CASE("short reads and writes always happen, and faults only on request") {
  const auto events_with = [](const NetworkOptions& network) {
    std::set<std::string> events;
    const auto exchange = [&]() -> Result<void> {
      const TcpListener listener = *TcpListener::bind(":80");
      const Result<TcpStream> client = wait(TcpStream::connect("server:80"));
      if (!client) return client.error();
      const TcpStream server = *wait(listener.accept());
      const std::size_t sent = *wait(client->write("0123456789"));
      if (sent < 10) events.insert("short write");
      std::array<char, 10> buffer{};
      const Result<std::size_t> received = wait(server.read(buffer));
      if (!received) return received.error();
      if (*received < sent) events.insert("short read");
      return {};
    };
    const auto test = [&] {
      const Result<void> result = wait(timeout(1s, fiber(exchange)));
      if (!result) events.insert(result.error().message());
    };
    explore([&] { return fiber(test); }, {.seeds = 60, .simulation = {.network = network}});
    CHECK(events.erase("short write") + events.erase("short read") == 2);
    return Strings(events.begin(), events.end());
  };
  CHECK(events_with({}).empty());
  CHECK(events_with({.refusals = 0.3}) == Strings{"Connection refused"});
  CHECK(events_with({.stalls = 0.3}) == Strings{"the deadline has elapsed"});
  CHECK(events_with({.resets = 0.3}) == Strings{"Connection reset by peer"});
}

TEST_CASE("the check for determinism sees the bytes that are sent, but only the sizes of TLS and WebSockets") {
  const auto differs = [](const std::string& opening, bool by_udp, const Strings& texts) {
    std::size_t run = 0;
    const auto test = [&] {
      const Connection ends = wait(connect_pair());
      const UdpSocket udp = *UdpSocket::bind("127.0.0.1:0");
      for (const char byte : opening) wait(ends.client.write_all(std::string(1, byte))).value();  // as a proxy may
      const std::string& text = texts[run++ % 2];
      (by_udp ? udp.try_send_to(text, udp.local_address()) : ends.server.try_write(text)).value();
    };
    try {
      explore([&] { return on_a_fiber(test); }, {.seeds = 1, .check_determinism = true});
    } catch (const SeedFailed&) {
      return true;
    }
    return false;
  };
  for (const bool by_udp : {false, true}) {
    CHECK_FALSE(differs("plain", by_udp, {"a", "a"}));
    CHECK(differs("plain", by_udp, {"a", "b"}));
  }
  CHECK(differs("\x16\x03 is no handshake", false, {"a", "b"}));
  const std::string client_hello("\x16\x03\x01\x02\x00\x01\x00", 7);
  for (const std::string& opening : Strings{client_hello, "STARTTLS\r\n" + client_hello,
                                            "GET / HTTP/1.1\r\nSec-WebSocket-Key:", "sec-websocket-key:"}) {
    CHECK_FALSE(differs(opening, false, {"a", "b"}));
    CHECK(differs(opening, false, {"a", "ab"}));
  }
}

TEST_CASE("a socket that outlives its simulation fails, and can be dropped") {
  const Connection ends = simulate(1, connect_pair());
  CHECK(block_on(ends.client.write("late")).error() == Errc::runtime_gone);
  CHECK(!ends.server.shutdown_write());
}

}  // namespace rouse::test
