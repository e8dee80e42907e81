// Scenarios for frames, for datagrams, and for sockets that change hands.
#include <algorithm>
#include <array>

#include "settings.hpp"
#include "transfer.hpp"

namespace stress {
namespace {

using rouse::Task;

template <class Writer>
Task<> send_frames(Writer writer, const std::vector<std::string>& frames, Random random) {
  for (const std::string& frame : frames) {
    writer.queue(frame).value();
    const rouse::Result<void> flushed = co_await rouse::timeout(random.patience(50us), writer.flush());
    require(flushed || flushed.error() == rouse::Errc::elapsed, "a flush fails only by timing out");
  }
  const rouse::Result<void> ended = co_await writer.shutdown_write();
  ended.value();
}

template <class Reader>
Task<> expect_frames(Reader reader, const std::vector<std::string>& frames, Random random) {
  for (std::size_t next = 0;;) {
    const auto frame = co_await rouse::timeout(random.patience(50us), reader.next());
    if (!frame) continue;
    if (!*frame) co_return require(next == frames.size(), "every frame arrives");
    require(***frame == frames.at(next++), "frames arrive whole and in order");
  }
}

/// A client in memory talks to a server on a Unix-domain socket, through a proxy. Each direction has its own codec.
Task<> use_frames(Tally&, Random random) {
  auto [client, near_end] = rouse::duplex(64 + random.below(2000));
  auto [far_end, server] = *rouse::UnixStream::pair();
  const std::string greeting = random.text(1000);
  std::vector<std::string> frames(random.below(40));
  for (std::string& frame : frames) frame = random.text(2000);
  const rouse::LengthPrefixed prefixed({.limit = 2000, .prefix_size = 2});
  const rouse::Delimited delimited("\r\n");
  const auto ask = [&](Random own) -> Task<> {
    (co_await client.write_all(greeting)).value();
    co_await send_frames(rouse::FramedWriter(client, prefixed), frames, own);
  };
  const auto serve = [&](Random own) -> Task<> {
    auto first_part = rouse::take(server, greeting.size());
    const rouse::Result<std::string> text = co_await rouse::read_to_end(first_part, 1000);
    require(*text == greeting, "take reads no further than its count");
    co_await together(expect_frames(rouse::FramedReader(server, prefixed), frames, own.fork()),
                      send_frames(rouse::FramedWriter(server, delimited), frames, own.fork()));
    (co_await rouse::shutdown_and_linger(server, 1h)).value();
  };
  const auto relay = [&]() -> Task<> { (co_await rouse::copy_bidirectional(near_end, far_end)).value(); };
  co_await together(ask(random.fork()), serve(random.fork()), relay(),
                    expect_frames(rouse::FramedReader(client, delimited), frames, random.fork()));
}

/// Four tasks send on one socket, and four receive on the other. UDP has no back-pressure, so `room` keeps the senders
/// from overrunning the receiving socket.
Task<> exchange_datagrams(const rouse::DatagramSocket& from, const rouse::DatagramSocket& to, Random random) {
  constexpr int each = 25;
  std::array<int, std::size_t{4} * each> arrivals{};
  rouse::Semaphore room(32);
  const auto send = [&](int index, Random own) -> Task<> {
    for (int number = index * each; number < (index + 1) * each; ++number) {
      (co_await room.acquire()).forget();
      const std::string datagram(1 + number, static_cast<char>(number));
      rouse::Result<std::size_t> sent = rouse::Errc::elapsed;
      while (sent.error() == rouse::Errc::elapsed)
        sent = co_await rouse::timeout(own.patience(50us), from.send(datagram));
      require(*sent == datagram.size(), "a datagram is sent whole");
    }
  };
  const auto receive = [&](int, Random own) -> Task<> {
    std::array<char, 128> buffer{};
    for (int left = each; left > 0;) {
      const bool waits_first = own.one_in(2);
      if (waits_first) (co_await to.readable()).value();
      rouse::Result<std::size_t> size = std::errc::operation_would_block;
      if (waits_first) size = to.try_recv(buffer);
      if (!size) size = co_await rouse::timeout(own.patience(50us), to.recv(buffer));
      if (size.error() == rouse::Errc::elapsed) continue;
      require(std::cmp_equal(*size, 1 + int{buffer[0]}), "a datagram arrives whole");
      ++arrivals.at(*size - 1);
      --left;
      room.add_permits(1);
    }
  };
  co_await together(several(4, random.fork(), send), several(4, random.fork(), receive));
  require(std::ranges::count(arrivals, 1) == std::ssize(arrivals), "each datagram arrives once");
}

Task<> use_datagrams(Tally&, Random random) {
  const auto [unix_from, unix_to] = *rouse::UnixDatagram::pair();
#ifdef ROUSE_UNDER_QEMU
  const bool multicasts = false;  // qemu-user 7.2 lacks MCAST_JOIN_GROUP.
#else
  const bool multicasts = random.one_in(2);
#endif
  const rouse::UdpSocket from = *rouse::UdpSocket::bind("127.0.0.1:0");
  const rouse::UdpSocket to = *rouse::UdpSocket::bind(multicasts ? "239.255.77.1:0" : "127.0.0.1:0");
  if (multicasts) {
    // These datagrams stay on the loopback interface.
    to.join_multicast_v4(to.local_address(), "lo").value();
    from.set_multicast_if_v4("lo").value();
    from.set_multicast_ttl_v4(0).value();
  }
  from.connect(to.local_address()).value();
  co_await together(exchange_datagrams(unix_from, unix_to, random.fork()), exchange_datagrams(from, to, random.fork()));
}

/// The server reads a first part of a connection, and then passes the connection to a successor, which reads the rest.
Task<> hand_over_a_connection(int, Random random) {
  const std::string text = "x" + random.text(30'000);
  const rouse::TcpListener shunned = *rouse::TcpListener::bind("127.0.0.1:0");
  const rouse::TcpListener listener = *rouse::TcpListener::bind("127.0.0.1:0");
  const auto [predecessor, successor] = *rouse::UnixStream::pair();
  const auto refuse_the_first = [&](const rouse::NewSocket& socket) -> rouse::Result<void> {
    if (socket.address() == shunned.local_address()) return std::errc::connection_refused;
    return {};
  };
  const std::vector addresses{shunned.local_address(), listener.local_address()};
  const rouse::TcpStream client = *co_await rouse::TcpStream::connect_with(addresses, {}, refuse_the_first);
  client.set_no_delay().value();
  rouse::TcpStream accepted = *co_await listener.accept();
  // The connection is held out here, or cancelling its holder would reset it under a client that is still writing.
  rouse::OwnedFd released;
  rouse::TcpStream adopted;
  const auto pass = [&](Random own) -> Task<> {
    std::array<char, 1> byte{};
    (co_await accepted.peek(byte)).value();
    require(*accepted.try_read(byte) == 1 && byte[0] == 'x', "a peek leaves its bytes in the socket");
    released = *accepted.release();
    const std::array fds{released.get()};
    co_await random_pause(own);
    (co_await predecessor.send_with_fds("C", fds)).value();
    released = {};
  };
  const auto take_over = [&](Random own) -> Task<> {
    std::array<char, 1> tag{};
    std::array<rouse::OwnedFd, 1> fds;
    rouse::Result<rouse::ReceivedWithFds> received = rouse::Errc::elapsed;
    while (received.error() == rouse::Errc::elapsed)
      received = co_await rouse::timeout(own.patience(100us), successor.recv_with_fds(tag, fds));
    require(received->fd_count == 1, "a receive that times out loses no descriptor");
    adopted = *rouse::TcpStream::adopt(std::move(fds[0]));
    co_await expect_text<rouse::ByteStream>(adopted, std::string_view(text).substr(1), own);
  };
  co_await together(send_in_pieces<rouse::ByteStream>(client, text, random.fork()), pass(random.fork()),
                    take_over(random.fork()));
}

}  // namespace

void framing(ScenarioArgs args) { run_in_each_setting(args, use_frames); }
void datagrams(ScenarioArgs args) { run_in_each_setting(args, use_datagrams); }

void handovers(ScenarioArgs args) {
  run_in_each_setting(args, [](Tally&, Random random) { return several(3, random, hand_over_a_connection); });
}

}  // namespace stress
