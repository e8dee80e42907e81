// TLS over sockets: on each kind of executor, in the simulator, and against `openssl s_server`.
#include <atomic>

#include "fixtures.hpp"
#include "support/executors.hpp"

namespace rouse::test {
namespace {

using TlsOverTcp = TlsStream<TcpStream>;

struct SecureEnds {
  TlsOverTcp client;
  TlsOverTcp server;
};

Task<SecureEnds> connect_securely(const TlsWorld& world) {
  Connection tcp = co_await connect_pair();
  auto [client, server] = co_await join(tls_connect(world.client, std::move(tcp.client), "localhost"),
                                        tls_accept(world.server, std::move(tcp.server)));
  co_return SecureEnds{*std::move(client), *std::move(server)};
}

Task<> send_and_notify(const detail::TlsStreamBase& stream, std::string_view text) {
  (co_await stream.write_all(text)).value();
  (co_await stream.shutdown()).value();
}

template <class S>
Task<> expect_to_read(S& stream, std::string_view text) {
  const std::string received = co_await read_to_end(stream);
  CHECK((received == text));
}

/// A socket whose writes stay in a buffer until they are flushed.
class FlushedSocket {
 public:
  explicit FlushedSocket(TcpStream socket) : writer_(std::move(socket), 1 << 20) {}

  auto poll_read(Context& cx, std::span<std::byte> buffer) { return writer_.stream().poll_read(cx, buffer); }
  auto poll_write(Context& cx, std::span<const std::byte> bytes) { return writer_.poll_write(cx, bytes); }
  auto poll_flush(Context& cx) { return writer_.poll_flush(cx); }
  auto poll_shutdown(Context& cx) { return writer_.poll_shutdown(cx); }

 private:
  BufferedWriter<TcpStream> writer_;
};

const SimOptions narrow_network{.spurious_polls = true, .network = {.window = 3000}};

TEST_CASE_FIXTURE(TlsWorld, "tls: both sides write much while they read, from separate tasks") {
  const std::string text = numbered_text(1'000'000);
  Runtime home({.workers = 1});
  on_each_executor([&](Executor& executor) {
    SecureEnds ends = home.block_on(connect_securely(*this));
    for (TlsOverTcp* end : {&ends.client, &ends.server}) {
      const int small = 32'768;
      setsockopt(end->stream().native_handle(), SOL_SOCKET, SO_SNDBUF, &small, sizeof small);
      executor.start([&, end] { return send_and_notify(*end, text); });
      executor.start([&, end] { return expect_to_read(*end, text); });
    }
    executor.join();
  });
}

TEST_CASE_FIXTURE(TlsWorld, "tls: a client may write, shut down and leave before the server reads") {
  const std::string text = numbered_text(500'000);
  Runtime().block_on([&]() -> Task<> {
    SecureEnds ends = co_await connect_securely(*this);
    const auto upload = [&](TlsOverTcp stream) -> Task<> { co_await send_and_notify(stream, text); };
    co_await join(upload(std::move(ends.client)), expect_to_read(ends.server, text));
    // The client has gone, so close_notify is answered with a reset.
    CHECK(co_await ends.server.shutdown());
  });
}

TEST_CASE_FIXTURE(TlsWorld, "tls: handshakes on several workers, while the certificates are replaced") {
  const TlsCertificate renewed = authority.issue();
  Runtime runtime({.workers = 4});
  std::atomic<int> resumed = 0;
  const auto converse = [&]() -> Task<> {
    for (int round = 0; round < 10; ++round) {
      SecureEnds ends = co_await connect_securely(*this);
      co_await join(send_and_notify(ends.server, "hi"), expect_to_read(ends.client, "hi"));
      resumed += ends.client.is_resumed() ? 1 : 0;
      CHECK(server.replace_certificates({renewed}));
    }
  };
  std::array tasks{runtime.spawn(converse), runtime.spawn(converse), runtime.spawn(converse), runtime.spawn(converse)};
  for (JoinHandle<>& task : tasks) block_on(task);
  CHECK(resumed >= 4 * 9);
}

TEST_CASE_FIXTURE(TlsWorld, "tls: shutting the runtime down cancels a handshake, a read and a write") {
  const std::vector<char> text(20'000'000);  // more than the sockets hold
  Event is_waiting;
  Runtime runtime({.workers = 2});
  JoinHandle<> task = runtime.spawn([&]() -> Task<> {
    SecureEnds ends = co_await connect_securely(*this);
    Connection silent = co_await connect_pair();
    const auto announce = [&]() -> Task<> { co_return is_waiting.set(); };
    static_cast<void>(co_await join(tls_accept(server, std::move(silent.server)), read_to_end(ends.client),
                                    ends.client.write_all(text), announce()));
  });
  block_on(is_waiting.wait());
  runtime.shutdown(0s);
  CHECK_THROWS_AS(block_on(task), Cancelled);
}

TEST_CASE_FIXTURE(TlsWorld, "tls: inside TLS, over a stream that needs flushes, with copy and BufferedReader") {
  const std::string line = numbered_text(20'000);
  const auto serve = [&](TcpStream socket) -> Task<> {
    TlsStream<FlushedSocket> outer = *co_await tls_accept(server, FlushedSocket(std::move(socket)));
    TlsStream<TlsStream<FlushedSocket>&> inner = *co_await tls_accept(server, outer);
    (co_await copy(inner, inner)).value();
    (co_await inner.shutdown()).value();
    co_await expect_to_read(outer, "");
  };
  const auto ask = [&](TcpStream socket) -> Task<> {
    TlsStream<FlushedSocket> outer = *co_await tls_connect(client, FlushedSocket(std::move(socket)), "localhost");
    BufferedReader reader(*co_await tls_connect(client, outer, "localhost"));
    const std::string request = line + '\n';
    (co_await write_all(reader.stream(), request)).value();  // the read has to send the rest
    const Result<std::string> echo = co_await reader.read_line();
    CHECK((*echo == line));
    (co_await reader.stream().shutdown()).value();
    co_await expect_to_read(reader, "");
    co_await expect_to_read(outer, "");
  };
  const auto test = [&]() -> Task<> {
    Connection tcp = co_await connect_pair();
    co_await join(serve(std::move(tcp.server)), ask(std::move(tcp.client)));
  };
  explore(test, {.seeds = 20, .simulation = narrow_network});
}

TEST_CASE_FIXTURE(TlsWorld, "tls: reads and writes that keep timing out deliver exactly what was written") {
  const std::string text = numbered_text(40'000);
  const auto write_impatiently = [&](const TlsOverTcp& stream) -> Task<> {
    for (std::string_view rest = text; !rest.empty();) {
      const Result<std::size_t> count = co_await timeout(300us, stream.write(rest.substr(0, 7000)));
      rest.remove_prefix(count.value_or(0));
    }
    (co_await stream.shutdown()).value();
  };
  const auto read_impatiently = [&](const TlsOverTcp& stream) -> Task<> {
    std::string received;
    for (std::array<char, 1000> buffer{};;) {
      const Result<std::size_t> count = co_await timeout(200us, stream.read(buffer));
      if (count.error() == Errc::elapsed) continue;
      if (*count == 0) break;
      received.append(buffer.data(), *count);
    }
    CHECK((received == text));
  };
  const auto test = [&]() -> Task<> {
    const SecureEnds ends = co_await connect_securely(*this);
    co_await join(spawn(write_impatiently(ends.client)), spawn(read_impatiently(ends.client)),
                  spawn(write_impatiently(ends.server)), spawn(read_impatiently(ends.server)));
  };
  explore(test, {.seeds = 40, .simulation = narrow_network});
}

TEST_CASE_FIXTURE(TlsWorld, "tls: a handshake that is cancelled at any wait closes its socket") {
  int cancelled = 0;
  const auto accept = [&](TcpStream socket) -> Task<> {
    const auto accepted = co_await under_test(tls_accept(server, std::move(socket)));
    cancelled += accepted ? 0 : 1;
  };
  const auto test = [&]() -> Task<> {
    Connection tcp = co_await connect_pair();
    // The client would wait for ever for a socket that stayed open.
    static_cast<void>(co_await join(accept(std::move(tcp.server)), tls_connect(client, tcp.client, "localhost")));
  };
  explore(test, {.seeds = 3, .cancel_at_each_wait = true});
  CHECK(cancelled >= 3 * 4);
}

TEST_CASE_FIXTURE(TlsWorld, "tls: a seed gives the same run each time") {
  server = server_with(certificate, {.trusted = authority.file()});
  client = client_with(authority.issue());
  const auto run = [&]() -> Task<std::int64_t> {
    const Clock::time_point start = Clock::now();
    SecureEnds ends = co_await connect_securely(*this);
    co_await join(send_and_notify(ends.server, "hello"), expect_to_read(ends.client, "hello"));
    co_return (Clock::now() - start).count();
  };
  const SimOptions options{.network = {.window = 50}};
  const std::int64_t first = simulate(7, run, options);
  TlsPair(server, client).converse();  // a session from outside changes nothing
  for (int again = 0; again < 20; ++again) CHECK(simulate(7, run, options) == first);
}

Task<> echo_securely(const TlsContext& context) {
  const TcpListener listener = *TcpListener::bind(":443");
  TcpStream socket = *co_await listener.accept();
  TlsOverTcp stream = *co_await tls_accept(context, std::move(socket));
  static_cast<void>(co_await copy(stream, stream));
}

TEST_CASE_FIXTURE(TlsWorld, "tls: between two hosts, a partition delays and a crash resets, the same in each run") {
  const auto test = [&] {
    Cluster cluster;
    const Host remote = cluster.add("remote", [&] { return echo_securely(server); });
    wait(sleep(1ms));
    TcpStream socket = *wait(TcpStream::connect("remote:443"));
    cluster.partition_one_way(remote, current_host());
    auto connecting = spawn(tls_connect(client, std::move(socket), "localhost"));
    wait(sleep(10s));
    CHECK_FALSE(connecting.is_finished());
    cluster.heal();
    const TlsOverTcp stream = *wait(connecting);
    std::string text(5, ' ');
    wait(stream.write_all("hello")).value();
    wait(stream.read_exact(text)).value();
    CHECK(text == "hello");

    wait(remote.crash());
    CHECK(wait(timeout(1h, stream.read(text))).error() == Errc::elapsed);
    remote.restart();
    static_cast<void>(wait(stream.write_all("again")));  // a short write may meet the reset already
    CHECK(wait(stream.read(text)).error() == std::errc::connection_reset);
  };
  explore([&] { return fiber(test); }, {.seeds = 3, .check_determinism = true});
}

// s_server.sh starts the server, which sends each line back reversed.
TEST_CASE("tls: a client of openssl s_server" * doctest::test_suite("s_server")) {
  // NOLINTBEGIN(concurrency-mt-unsafe): no thread has started yet
  const char* folder = std::getenv("TLS_FOLDER");
  const char* port = std::getenv("TLS_PORT");
  // NOLINTEND(concurrency-mt-unsafe)
  if (folder == nullptr || port == nullptr) {
    MESSAGE("this case needs s_server.sh");
    return;
  }
  const std::filesystem::path files = folder;
  // The script names its authority in SSL_CERT_FILE, which stands for the system's certificates.
  const TlsContext context = *TlsContext::client(
      {.certificate_chain = files / "client.pem", .private_key = files / "client.key", .alpn = {"other", "reverse"}});
  const std::string address = std::string("127.0.0.1:") + port;
  Runtime().block_on([&]() -> Task<> {
    for (const bool is_second : {false, true}) {
      TcpStream socket = *co_await TcpStream::connect(address);
      BufferedReader reader(*co_await tls_connect(context, std::move(socket), "localhost"));
      CHECK(reader.stream().alpn() == "reverse");
      CHECK(reader.stream().is_resumed() == is_second);
      (co_await reader.stream().write_all("hello\nCLOSE\n")).value();
      co_await expect_to_read(reader, "olleh\n");
    }
    TcpStream socket = *co_await TcpStream::connect(address);
    const auto refused = co_await tls_connect(context, socket, "example.org");
    check_error(refused.error(), TlsErrc::wrong_name, "hostname mismatch");
  });
}

TEST_CASE_FIXTURE(TlsWorld, "tls: it runs over a duplex pipe, and copy_bidirectional relays it") {
  const std::string text = numbered_text(40'000);
  const auto test = [&]() -> Task<> {
    auto secure = duplex(1 + rouse::random() % 2000);
    auto plain = duplex(1 + rouse::random() % 2000);
    auto [near, far] = co_await join(tls_connect(client, std::move(secure.first), "localhost"),
                                     tls_accept(server, std::move(secure.second)));
    const auto send = [&](WriterRef stream) -> Task<> {
      (co_await write_all(stream, text)).value();
      (co_await shutdown_write(stream)).value();
    };
    const auto exchange = [&](auto stream) -> Task<bool> {
      co_return *std::get<1>(co_await join(send(stream), rouse::read_to_end(stream, text.size()))) == text;
    };
    auto first = spawn(exchange(*std::move(near)));
    auto second = spawn(exchange(std::move(plain.second)));
    const CopiedBytes copied = *co_await copy_bidirectional(*far, plain.first);
    CHECK((copied == CopiedBytes{text.size(), text.size()}));
    const auto [first_agrees, second_agrees] = co_await join(std::move(first), std::move(second));
    CHECK((first_agrees && second_agrees));
  };
  explore(test, {.seeds = 30, .simulation = {.spurious_polls = true}});
  Runtime({.workers = 2}).block_on(test);
}

TEST_CASE_FIXTURE(TlsWorld, "tls: frames pass whole, and an end without close_notify is no end between frames") {
  const std::string text = numbered_text(20'000);
  const auto test = [&]() -> Task<> {
    auto ends = duplex(1 + rouse::random() % 2000);
    auto [near, far] = co_await join(tls_connect(client, ends.first, "localhost"), tls_accept(server, ends.second));
    const auto send = [&, &stream = *near]() -> Task<> {
      FramedWriter writer(stream, LengthPrefixed());
      writer.queue("short").value();
      (co_await writer.send(text)).value();
      ends.first.shutdown_write().value();
    };
    const auto receive = [&, &stream = *far]() -> Task<> {
      FramedReader reader(stream, LengthPrefixed());
      std::vector<Result<std::string>> frames;
      while (std::optional<Result<std::string>> frame = co_await reader.next()) frames.push_back(*frame);
      REQUIRE(frames.size() == 3);
      CHECK((*frames[0] == "short" && *frames[1] == text && frames[2].error() == TlsErrc::truncated));
    };
    co_await join(send(), receive());
  };
  explore(test, {.seeds = 5});
}

}  // namespace
}  // namespace rouse::test
