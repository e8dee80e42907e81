#include <boost/asio/local/connect_pair.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/write.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "asio/support.hpp"

namespace rouse::test {
namespace {

namespace web = boost::beast::http;
namespace websocket = boost::beast::websocket;
using boost::beast::flat_buffer;
using WebSocket = websocket::stream<AsioStream<TcpStream>, false>;
using WebRequest = web::request<web::empty_body>;

struct WebSockets {
  WebSocket client;
  WebSocket server;
};

Task<std::unique_ptr<WebSockets>> connect_websockets() {
  Connection ends = co_await connect_pair();
  auto pair = std::make_unique<WebSockets>(WebSocket(std::move(ends.client)), WebSocket(std::move(ends.server)));
  const auto [asked, accepted] =
      co_await join(pair->client.async_handshake("here", "/", asio_token), pair->server.async_accept(asio_token));
  asked.value();
  accepted.value();
  co_return pair;
}

Task<Result<std::string>> read_message(WebSocket& socket) {
  flat_buffer message;
  const Result<std::size_t> size = co_await socket.async_read(message, asio_token);
  co_return size.transform([&](std::size_t) { return boost::beast::buffers_to_string(message.data()); });
}

constexpr std::size_t message_count = 10;

Task<> send_messages(WebSocket& socket) {
  for (std::size_t i = 0; i < message_count; ++i) {
    const std::string text = numbered_text(i * 1000);
    (co_await socket.async_write(net::buffer(text), asio_token)).value();
  }
}

Task<> expect_messages(WebSocket& socket) {
  for (std::size_t i = 0; i < message_count; ++i) {
    const Result<std::string> text = co_await read_message(socket);
    CHECK((*text == numbered_text(i * 1000)));
  }
}

/// Returns how long the conversation took.
Task<Clock::duration> converse_both_ways() {
  const Clock::time_point start = Clock::now();
  const auto pair = co_await connect_websockets();
  co_await join(spawn(send_messages(pair->client)), spawn(expect_messages(pair->client)), send_messages(pair->server),
                expect_messages(pair->server));
  // The close has to wait for the client's own read, which another task awaits.
  JoinHandle<Result<std::string>> own_read = spawn(read_message(pair->client));
  const auto [closed, last] =
      co_await join(pair->client.async_close(websocket::close_code::normal, asio_token), read_message(pair->server));
  CHECK(closed);
  CHECK(last.error() == AsioError(websocket::error::closed));
  const Result<std::string> own = co_await own_read;
  CHECK_FALSE(own);
  CHECK(pair->server.next_layer().stream().native_handle() == -1);
  co_return Clock::now() - start;
}

// This case comes before any that arms one of Asio's timers, whose thread stays.
TEST_CASE("Beast: a WebSocket starts no thread") {
  Runtime runtime({.workers = 1});
  runtime.block_on(join(connect_pair(), sleep(1ms)));  // The runtime starts some threads of its own on first use.
  const std::ptrdiff_t threads = count_threads();
  runtime.block_on(converse_both_ways());
  simulate(1, converse_both_ways());
  CHECK(count_threads() <= threads);
}

TEST_CASE("Beast: a seed decides the whole run") {
  const Clock::duration first = simulate(1, converse_both_ways());
  CHECK(simulate(1, converse_both_ways()) == first);
  CHECK(simulate(2, converse_both_ways()) != first);
}

TEST_CASE("Beast: a WebSocket carries both directions at once, and closes") {
  on_runtimes_and_simulated([]() -> Task<> { co_await converse_both_ways(); }, 10);
}

TEST_CASE("Beast: a WebSocket's read is cancelled at any point of a conversation") {
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    simulate(seed,
             [&]() -> Task<> {
               const auto pair = co_await connect_websockets();
               const auto outcome = co_await timeout(
                   seed * 100us,
                   join(spawn(send_messages(pair->client)), expect_messages(pair->server), read_message(pair->client)));
               CHECK(outcome.error() == Errc::elapsed);
             },
             {.network = {.window = 4096}});
  }
}

Task<> greet_and_listen() {
  const TcpListener listener = *TcpListener::bind(":80");
  WebSocket socket(*co_await listener.accept());
  (co_await socket.async_accept(asio_token)).value();
  co_await send_messages(socket);
  static_cast<void>(co_await read_message(socket));
}

Task<> outlast_partition_and_crash() {
  Cluster cluster;
  const Host web = cluster.add("web", greet_and_listen);
  co_await sleep(1ms);
  WebSocket socket(*co_await TcpStream::connect("web:80"));
  (co_await socket.async_handshake("web", "/", asio_token)).value();
  cluster.isolate(web);
  JoinHandle<void> reading = spawn(expect_messages(socket));
  co_await sleep(10s);
  CHECK_FALSE(reading.is_finished());
  cluster.heal();
  co_await reading;

  socket.next_layer().stream().set_keep_alive().value();
  co_await web.crash();
  const Result<std::string> message = co_await read_message(socket);
  CHECK(message.error() == std::errc::timed_out);
}

TEST_CASE("Beast: a WebSocket between two hosts outlasts a partition, and keep-alive finds a crash") {
  explore(outlast_partition_and_crash,
          {.seeds = 3, .simulation = {.network = {.window = 4096}}, .check_determinism = true});
}

Task<> time_out_when_idle() {
  const auto pair = co_await connect_websockets();
  auto limits = websocket::stream_base::timeout::suggested(boost::beast::role_type::server);
  limits.idle_timeout = 20ms;
  pair->server.set_option(limits);
  const Result<std::string> message = co_await read_message(pair->server);
  CHECK(message.error() == AsioError(boost::beast::error::timeout));
}

TEST_CASE("Beast: a WebSocket's own timeouts work, but are refused in a simulation") {
  on_each_runtime([](Runtime& runtime) { runtime.block_on(time_out_when_idle()); });
  CHECK_MISUSE(simulate(1, time_out_when_idle()), "use rouse::timeout");
}

TEST_CASE("Beast: HTTP requests are read in a pipeline, up to the end of the stream") {
  on_runtimes_and_simulated([]() -> Task<> {
    Connection ends = co_await connect_pair();
    AsioStream client(std::move(ends.client));
    AsioStream server(std::move(ends.server));
    const std::array<const char*, 3> targets{"/a", "/b", "/c"};
    for (const char* target : targets) {
      WebRequest request(web::verb::get, target, 11);
      (co_await web::async_write(client, request, asio_token)).value();
    }
    client.stream().shutdown_write().value();
    flat_buffer buffer;
    for (std::size_t i = 0;; ++i) {
      WebRequest request;
      const Result<std::size_t> n = co_await boost::beast::http::async_read(server, buffer, request, rouse::asio_token);
      CHECK(n.error() == (i < targets.size() ? AsioError() : web::error::end_of_stream));
      if (!n) break;
      CHECK(request.target() == targets.at(i));
    }
  });
}

TEST_CASE("Beast: an operation on Asio's own socket starts on that socket's executor") {
  net::io_context context;
  net::local::stream_protocol::socket reader(context);
  net::local::stream_protocol::socket writer(context);
  net::local::connect_pair(reader, writer);
  writer.send(net::buffer("GET /a HTTP/1.1\r\n", 17));
  flat_buffer buffer;
  WebRequest request;
  auto reading = web::async_read(reader, buffer, request, asio_token);
  Poller poller;
  CHECK(poller.poll(reading).is_pending());
  CHECK(reader.available() == 17);
  context.poll();
  CHECK(reader.available() == 0);
  CHECK(poller.drain(reading).is_pending());
  context.run();
  CHECK(poller.cancel(reading));
}

}  // namespace
}  // namespace rouse::test
