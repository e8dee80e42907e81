#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/websocket/stream.hpp>
#include <thread>

#include <rouse/asio.hpp>

#include "settings.hpp"
#include "transfer.hpp"

namespace stress {
namespace {

namespace net = boost::asio;
using rouse::Task;

/// Gives an `AsioStream` the calls that a transfer uses.
struct AsioCalls {
  auto read(std::span<char> buffer) const {
    return stream->async_read_some(net::buffer(buffer.data(), buffer.size()), rouse::asio_token);
  }
  auto write(std::string_view bytes) const { return stream->async_write_some(net::buffer(bytes), rouse::asio_token); }

  rouse::AsioStream<rouse::UnixStream&>* stream;
};

/// One task reads from the stream while another writes, and the peer echoes.
Task<> use_an_asio_stream(Random random) {
  auto [near_end, far_end] = *rouse::UnixStream::pair();
  rouse::AsioStream<rouse::UnixStream&> stream(near_end);
  const AsioCalls calls{&stream};
  const std::string text = random.text(100'000);
  const auto echo = [&]() -> Task<> {
    auto sent = rouse::take(far_end, text.size());
    (co_await rouse::copy(sent, far_end)).value();
  };
  co_await together(send_in_pieces(calls, text, random.fork()), expect_text(calls, text, random.fork()), echo());
}

Task<> await_asio_timers(net::io_context& context, Random random) {
  net::steady_timer timer(context);
  for (int i = 0; i < 5; ++i) {
    timer.expires_after(random.up_to(300us));
    const rouse::Result<void> waited =
        co_await rouse::timeout(random.patience(300us), timer.async_wait(rouse::asio_token));
    require(waited ? std::chrono::steady_clock::now() >= timer.expiry() : waited.error() == rouse::Errc::elapsed,
            "an operation of Asio's ends in its own time, or times out");
  }
}

using WebSocket = boost::beast::websocket::stream<rouse::AsioStream<rouse::UnixStream>>;

/// A cancelled operation breaks its WebSocket. Another task may see that shortly before it is cancelled itself.
template <class Operation>
Task<> succeed(Operation operation) {
  const auto outcome = co_await std::move(operation);
  if (outcome) co_return;
  co_await rouse::sleep(30s);
  fail("an operation of a WebSocket fails only after another has been cancelled");
}

Task<> send_messages(WebSocket& socket, const std::vector<std::string>& messages, Random random) {
  for (const std::string& message : messages) {
    co_await succeed(socket.async_write(net::buffer(message), rouse::asio_token));
    co_await random_pause(random);
  }
}

Task<> expect_messages(WebSocket& socket, const std::vector<std::string>& messages) {
  for (const std::string& message : messages) {
    boost::beast::flat_buffer received;
    co_await succeed(socket.async_read(received, rouse::asio_token));
    require(boost::beast::buffers_to_string(received.data()) == message, "messages arrive whole and in order");
  }
}

/// At each end, one task reads while another writes.
Task<> use_a_websocket(Random random) {
  auto [near_end, far_end] = *rouse::UnixStream::pair();
  WebSocket client(std::move(near_end));
  WebSocket server(std::move(far_end));
  co_await together(succeed(client.async_handshake("localhost", "/", rouse::asio_token)),
                    succeed(server.async_accept(rouse::asio_token)));
  std::vector<std::string> messages(10);
  for (std::string& message : messages) message = random.text(50'000);
  co_await together(send_messages(client, messages, random.fork()), expect_messages(server, messages),
                    send_messages(server, messages, random.fork()), expect_messages(client, messages));
}

}  // namespace

void make_a_websocket() { const WebSocket socket(rouse::UnixStream{}); }

void beast(ScenarioArgs args) {
  run_in_each_setting(args, [](Tally&, Random random) { return use_a_websocket(random); });
}

void asio(ScenarioArgs args) {
  net::io_context context;
  auto work = net::make_work_guard(context);
  const std::jthread thread([&] { context.run(); });
  run_in_each_setting(args, [&](Tally&, Random random) {
    return together(use_an_asio_stream(random.fork()),
                    several(4, random.fork(), [&](int, Random own) { return await_asio_timers(context, own); }));
  });
  work.reset();

  int count = 0;  // only the strand protects this count
  {
    rouse::Runtime runtime({.workers = args.runtime.workers(), .on_unhandled_exception = fail_for_unhandled});
    const auto strand = net::make_strand(rouse::AsioExecutor(runtime.spawner()));
    for (int i = 0; i < 500; ++i) net::post(strand, [&count, i] { require(count++ == i, "a strand keeps its order"); });
  }
  require(count == 500, "a shutdown runs the handlers that were posted");
}

}  // namespace stress
