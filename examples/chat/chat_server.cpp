// A chat room: Boost.Beast's WebSocket on rouse's sockets. Each text message goes to every client, its sender included.
// Try it with `python3 -m websockets ws://127.0.0.1:8080`.
//
// The room is a broadcast channel, which keeps only the latest messages. So a slow client holds up nobody and takes no
// more memory than a fast one, and is told how many messages it has missed.
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/websocket/stream.hpp>

#include <rouse/asio.hpp>

#include "../serving.hpp"

namespace {

using namespace std::chrono_literals;
namespace websocket = boost::beast::websocket;
using rouse::asio_token;

/// `false` leaves out compression, which takes long to compile.
using WebSocket = websocket::stream<rouse::AsioStream<rouse::TcpStream>, false>;

constexpr std::size_t longest_message = 4096;
constexpr std::size_t messages_kept = 256;
/// A client that takes longer than this over its handshake, or to accept one message, is disconnected.
constexpr auto patience = 30s;

struct Room {
  rouse::BroadcastSender<std::string> messages = rouse::broadcast<std::string>(messages_kept).first;
  rouse::Event closing;
};

/// Beast answers pings and close frames inside the read, and checks that text is UTF-8.
rouse::Task<> listen_to(WebSocket& client, const Room& room) {
  for (boost::beast::flat_buffer message;; message.clear()) {
    const rouse::Result<std::size_t> size = co_await client.async_read(message, asio_token);
    if (!size) co_return;
    if (client.got_text()) room.messages.send(boost::beast::buffers_to_string(message.data())).value();
  }
}

rouse::Task<> relay_to(WebSocket& client, rouse::BroadcastReceiver<std::string>& inbox, Room& room) {
  for (;;) {
    auto event = co_await rouse::select(inbox.recv(), room.closing.wait());
    if (event.index() == 1) break;
    rouse::Result<std::string>& message = std::get<0>(event);
    if (!message) message = "(you missed " + std::to_string(inbox.missed()) + " messages)";
    const rouse::Result<std::size_t> sent =
        co_await rouse::timeout(patience, client.async_write(boost::asio::buffer(*message), asio_token));
    if (!sent) co_return;
  }
  static_cast<void>(co_await client.async_close(websocket::close_code::going_away, asio_token));
}

rouse::Task<> serve(rouse::TcpStream peer, Room& room) {
  if (!peer.set_no_delay() || !peer.set_keep_alive()) co_return;
  WebSocket client(std::move(peer));
  client.read_message_max(longest_message);
  // Subscribing before the handshake gives the client every message from the moment that it knows it is in the room.
  rouse::BroadcastReceiver<std::string> inbox = room.messages.subscribe();
  const rouse::Result<void> accepted = co_await rouse::timeout(patience, client.async_accept(asio_token));
  if (accepted) co_await rouse::select(listen_to(client, room), relay_to(client, inbox, room));
}

}  // namespace

int main(int argc, char** argv) {
  serving::Options options;
  CLI::App app("A chat room over WebSocket: each text message goes to every client.");
  options.add_to(app);
  CLI11_PARSE(app, argc, argv);

  Room room;
  rouse::Runtime runtime({.workers = options.workers});
  return serving::run(runtime, options,
                      {.serve = [&](rouse::TcpStream peer) { return serve(std::move(peer), room); },
                       .grace = 2s,
                       .on_signal = [&] { room.closing.set(); }});
}
