#include <array>

#include "workloads/workloads.hpp"

namespace workloads {
namespace {

rouse::Task<> echo(rouse::TcpStream peer) {
  peer.set_no_delay().value();
  std::array<char, 1024> buffer;
  for (;;) {
    const rouse::Result<std::size_t> count = co_await peer.read(buffer);
    if (count.value_or(0) == 0) co_return;
    (co_await peer.write_all(std::span(buffer).first(*count))).value();
  }
}

rouse::Task<> serve_echo(rouse::TcpListener listener, std::uint64_t connections) {
  for (; connections > 0; --connections) rouse::spawn(echo(*co_await listener.accept()));
}

rouse::Task<std::uint64_t> call_echo(rouse::SocketAddress address, std::uint64_t round_trips) {
  const rouse::TcpStream server = *co_await rouse::TcpStream::connect(address);
  server.set_no_delay().value();
  std::array<char, 64> message{};
  std::uint64_t bytes = 0;
  for (; round_trips > 0; --round_trips) {
    (co_await server.write_all(message)).value();
    (co_await server.read_exact(message)).value();
    bytes += message.size();
  }
  co_return bytes;
}

rouse::Task<std::uint64_t> echo_both_ends(std::uint64_t connections, std::uint64_t round_trips) {
  const rouse::SocketAddress address = co_await start_echo_server(connections);
  co_return co_await fan_out(connections, [=](std::uint64_t) { return call_echo(address, round_trips); });
}

}  // namespace

rouse::Task<rouse::SocketAddress> start_echo_server(std::uint64_t connections) {
  rouse::TcpListener listener = *rouse::TcpListener::bind("127.0.0.1:0");
  const rouse::SocketAddress address = listener.local_address();
  rouse::spawn(serve_echo(std::move(listener), connections));
  co_return address;
}

Measurement tcp_echo(rouse::Runtime& runtime, std::uint64_t connections, std::uint64_t round_trips) {
  return timed(runtime, connections * round_trips, echo_both_ends(connections, round_trips));
}

}  // namespace workloads
