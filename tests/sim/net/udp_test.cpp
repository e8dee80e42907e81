// Simulated UDP: beside the kernel's, and between the hosts of a cluster.
#include <algorithm>

#include "sim/net/helpers.hpp"

namespace rouse::test::simulated_udp {
namespace {

/// The datagrams that the socket has, as one text. A simulation first lets those arrive that are on their way.
std::string received_by(const UdpSocket& socket) {
  if (simulation_seed()) wait(sleep(10s));
  std::string text;
  for (std::array<char, 2000> buffer{}; const Result<std::size_t> size = socket.try_recv(buffer);)
    text.append(buffer.data(), *size);
  return text;
}

TEST_CASE("on both networks, a datagram keeps its bounds and its sender, and may be peeked at or cut short") {
  on_kernel_and_simulator([] {
    const UdpSocket server = *UdpSocket::bind(":0");
    const UdpSocket client = *UdpSocket::bind("127.0.0.1:0");
    const SocketAddress bound = server.local_address();
    const SocketAddress to = client.local_address().with_port(bound.port());
    std::string buffer(4, ' ');
    CHECK(server.try_recv_from(buffer).error() == std::errc::operation_would_block);
    wait(client.writable()).value();
    for (const std::string_view text : {"abcdef", "", "12345", "wxyz"})
      CHECK(*client.try_send_to(text, to) == text.size());
    wait(server.readable()).value();
    CHECK(*wait(server.peek(buffer)) == 4);
    for (const Datagram& datagram : {*wait(server.peek_from(buffer)), *server.try_recv_from(buffer)})
      CHECK((datagram.size == 4 && datagram.truncated && datagram.from == client.local_address()));
    CHECK(buffer == "abcd");
    CHECK(*wait(server.recv(buffer)) == 0);
    CHECK(wait(server.recv(buffer)).error() == std::errc::message_size);
    CHECK_FALSE(wait(server.recv_from(buffer))->truncated);

    server.connect(client.local_address()).value();
    CHECK(server.local_address() == to);
    CHECK(*wait(server.send("back")) == 4);
    CHECK(wait(client.recv_from(buffer))->from == to);
    server.close();
    CHECK(server.local_address() == bound);
    CHECK(wait(server.recv(buffer)).error() == Errc::closed);
  });
}

TEST_CASE("on both networks, UDP refuses the same calls") {
  on_kernel_and_simulator([] {
    const UdpSocket socket = *UdpSocket::bind("127.0.0.1:0");
    const SocketAddress own = socket.local_address();
    CHECK(UdpSocket::bind(own).error() == std::errc::address_in_use);
    CHECK(UdpSocket::bind(SocketAddress().with_port(own.port())).error() == std::errc::address_in_use);
    CHECK(socket.try_send("x").error() == std::errc::destination_address_required);
    CHECK(socket.try_send_to("x", own.with_port(0)).error() == std::errc::invalid_argument);
    CHECK(socket.try_send_to("x", address_of("[::1]:9")).error() == std::errc::address_family_not_supported);
    CHECK(socket.connect(address_of("[::1]:9")).error() == std::errc::address_family_not_supported);
    std::string largest(65'507, 'x');
    CHECK(socket.try_send_to(largest + 'x', own).error() == std::errc::message_size);
    CHECK(*socket.try_send_to(largest, own) == largest.size());
    CHECK(*wait(socket.recv(largest)) == largest.size());
    if (!has_ipv6()) return;
    const UdpSocket six = *UdpSocket::bind("[::1]:0");
    CHECK(six.try_send_to("x", own).error() == std::errc::network_unreachable);
    CHECK(six.connect(own).error() == std::errc::address_family_not_supported);
    CHECK(six.try_send_to(std::string(65'527, 'x'), six.local_address()).has_value());
    CHECK(six.try_send_to(std::string(65'528, 'x'), six.local_address()).error() == std::errc::message_size);
  });
}

TEST_CASE("on both networks, a connected UDP socket hears only its peer, and hears once of a refusal") {
  on_kernel_and_simulator([] {
    const UdpSocket near = *UdpSocket::bind("127.0.0.1:0");
    const UdpSocket far = *UdpSocket::bind("127.0.0.1:0");
    const UdpSocket stranger = *UdpSocket::bind("127.0.0.1:0");
    std::array<char, 8> buffer{};
    near.connect(far.local_address()).value();
    stranger.try_send_to("odd", near.local_address()).value();
    far.try_send_to("peer", near.local_address()).value();
    CHECK(*wait(near.recv(buffer)) == 4);

    far.connect(far.local_address()).value();  // `far` keeps its port, and refuses other senders
    near.try_send("x").value();
    CHECK(wait(near.recv(buffer)).error() == std::errc::connection_refused);
    near.try_send("x").value();
    wait(near.readable()).value();
    CHECK(near.try_send("x").error() == std::errc::connection_refused);
    for (const UdpSocket* each : {&near, &stranger})
      CHECK(each->try_recv(buffer).error() == std::errc::operation_would_block);
  });
}

TEST_CASE("on both networks, a full receive buffer drops datagrams, and a shared port keeps a sender to one socket") {
  on_kernel_and_simulator([] {
    const UdpOptions options{.reuse_port = true, .recv_buffer_size = 5000};
    const UdpSocket first = *UdpSocket::bind("127.0.0.1:0", options);
    const UdpSocket second = *UdpSocket::bind(first.local_address(), options);
    const UdpSocket sender = *UdpSocket::bind("127.0.0.1:0");
    for (int round = 0; round < 2; ++round) {
      for (int i = 0; i < 20; ++i) sender.try_send_to(std::string(1000, 'x'), first.local_address()).value();
      wait(race(first.readable(), second.readable())).value();
      const std::array sizes{received_by(first).size(), received_by(second).size()};
      CHECK(std::ranges::min(sizes) == 0);
      CHECK(std::ranges::max(sizes) <= 10'000);
    }
  });
}

TEST_CASE("without a cluster, a UDP server on every interface answers under any name") {
  on_fibers(2, [] {
    const UdpSocket server = *UdpSocket::bind(":53");
    const UdpSocket client = *UdpSocket::bind(":0");
    client.connect(wait(resolve("dns:53"))->front()).value();
    client.try_send("ask").value();
    std::array<char, 8> buffer{};
    server.try_send_to("answer", wait(server.recv_from(buffer))->from).value();
    CHECK(received_by(client) == "answer");
  });
}

/// Sends each letter from a new host to the test's port 9, as a datagram of its own.
Host send_letters(Cluster& cluster, const std::string& name, const std::string& letters) {
  return add_started(cluster, name, [letters] {
    const UdpSocket socket = *UdpSocket::bind(":0");
    const SocketAddress to = wait(resolve("test:9"))->front();
    for (const char letter : letters) socket.try_send_to(std::string(1, letter), to).value();
    wait(stay_up());
  });
}

TEST_CASE("a link loses, duplicates and reorders datagrams, each only on request") {
  const std::string letters = "abcdefghijklmnopqrstuvwxyz";
  const auto over = [&](const LinkOptions& link) {
    return simulate(1, fiber([&] {
                      Cluster cluster(link);
                      const UdpSocket socket = *UdpSocket::bind(":9");
                      send_letters(cluster, "sender", letters);
                      return received_by(socket);
                    }));
  };
  CHECK(over({.jitter = 1s}) == letters);
  CHECK(over({.latency = 0s, .jitter = 0s}) == letters);
  const std::string lossy = over({.loss = 0.5});
  CHECK((!lossy.empty() && lossy != letters && std::ranges::includes(letters, lossy)));
  const std::string doubled = over({.duplication = 0.5});
  CHECK((doubled != letters && std::ranges::is_sorted(doubled) && std::ranges::includes(doubled, letters)));
  const std::string shuffled = over({.reordering = 0.5});
  CHECK((shuffled != letters && std::ranges::is_permutation(shuffled, letters)));
}

TEST_CASE("a partition loses the datagrams of its direction, whether they are sent during it or are in flight") {
  on_fibers(3, [] {
    Cluster cluster({.latency = 1s});
    const UdpSocket socket = *UdpSocket::bind(":9");
    cluster.partition_one_way(send_letters(cluster, "a", "a"), current_host());
    cluster.partition_one_way(current_host(), send_letters(cluster, "b", "b"));
    wait(send_letters(cluster, "c", "c").crash());
    CHECK(received_by(socket) == "bc");
    cluster.heal();

    std::string heard;
    const Host slow = add_started(cluster, "slow", [&] { heard = received_by(*UdpSocket::bind(":9")); });
    cluster.isolate(slow);
    socket.try_send_to("lost", slow.address().with_port(9)).value();
    cluster.heal();
    slow.pause();
    socket.try_send_to("kept", slow.ipv6_address().with_port(9)).value();
    wait(sleep(1h));
    slow.resume();
    wait(slow.stopped());
    CHECK(heard == "kept");
  });
}

TEST_CASE("a host with power refuses a datagram, and one without says nothing") {
  on_fibers(3, [] {
    Cluster cluster;
    const Host db = cluster.add("db", stay_up);
    CHECK(UdpSocket::bind("db:9").error() == std::errc::address_not_available);
    const UdpSocket socket = *UdpSocket::bind(":0");
    socket.connect(db.address().with_port(9)).value();
    CHECK(socket.local_address().with_port(0) == current_host().address());
    std::array<char, 8> buffer{};
    socket.try_send("x").value();
    CHECK(wait(socket.recv(buffer)).error() == std::errc::connection_refused);
    wait(db.crash());
    socket.try_send("x").value();
    CHECK(wait(timeout(1h, socket.recv(buffer))).error() == Errc::elapsed);
  });
}

TEST_CASE("a simulation refuses multicast and broadcast by name") {
  const auto with_socket = [](const std::function<Result<void>(const UdpSocket&)>& call) {
    on_fibers(1, [&] { static_cast<void>(call(*UdpSocket::bind(":0"))); });
  };
  CHECK_MISUSE(with_socket([](const UdpSocket& socket) { return socket.join_multicast_v4(address_of("239.0.0.1:0")); }),
               "multicast");
  for (const char* many : {"239.0.0.1:9", "[ff02::1]:9", "255.255.255.255:9"}) {
    const auto send = [&](const UdpSocket& socket) {
      return socket.try_send_to("x", address_of(many)).transform([](auto) {});
    };
    CHECK_MISUSE(with_socket(send), "multicast or broadcast");
    CHECK_MISUSE(on_fibers(1, [&] { static_cast<void>(UdpSocket::bind(many)); }), "binding a multicast");
    CHECK_MISUSE(with_socket([&](const UdpSocket& socket) { return socket.connect(address_of(many)); }), "multicast");
  }
}

TEST_CASE("a UDP socket that outlives its simulation fails, and can be dropped") {
  const UdpSocket socket = simulate(1, fiber([] {
                                      UdpSocket own = *UdpSocket::bind("127.0.0.1:9");
                                      own.try_send_to("in flight", own.local_address()).value();
                                      return own;
                                    }));
  CHECK(socket.try_send_to("late", socket.local_address()).error() == Errc::runtime_gone);
  CHECK_FALSE(socket.connect(socket.local_address()));
}

}  // namespace
}  // namespace rouse::test::simulated_udp
