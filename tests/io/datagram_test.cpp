// UDP and Unix-domain datagrams, and multicast, which never leaves the loopback interface here.
#include <net/if.h>
#include <netinet/in.h>

#include <fstream>

#include "sockets.hpp"

namespace rouse::test {
namespace {

/// `sender` is connected to `receiver`, and has the address `from`.
template <class Socket, class Address>
void check_peeks_and_try_calls(const Socket& sender, const Socket& receiver, const Address& from, const Address& to) {
  std::string buffer(4, ' ');
  CHECK(receiver.try_recv(buffer).error() == std::errc::operation_would_block);
  CHECK(receiver.try_recv_from(buffer).error() == std::errc::operation_would_block);
  auto readable = receiver.readable();
  auto cancelled = receiver.recv_from(buffer);
  CHECK(has_to_wait(readable));
  CHECK(has_to_wait(cancelled));
  wait(sender.writable()).value();
  CHECK(*sender.try_send("abcdef") == 6);
  wait(readable).value();
  cancelled = {};

  CHECK(*wait(receiver.peek(buffer)) == 4);
  CHECK(buffer == "abcd");
  for (const auto& datagram : {*wait(receiver.peek_from(buffer)), *receiver.try_recv_from(buffer)}) {
    CHECK(datagram.size == 4);
    CHECK(datagram.truncated);
    CHECK(datagram.from == from);
  }

  CHECK(*sender.try_send_to("", to) == 0);
  wait(receiver.readable()).value();
  CHECK(*receiver.try_recv(buffer) == 0);
  CHECK(*wait(sender.send("abcde")) == 5);
  CHECK(wait(receiver.recv(buffer)).error() == std::errc::message_size);
  CHECK(*wait(sender.send_to("wxyz", to)) == 4);
  CHECK_FALSE(wait(receiver.recv_from(buffer))->truncated);
  CHECK(buffer == "wxyz");
  readable = receiver.readable();
  CHECK(has_to_wait(readable));
  receiver.close();
  CHECK(wait(readable).error() == Errc::closed);
  CHECK(receiver.try_recv(buffer).error() == Errc::closed);
}

/// Returns how many datagrams the receiver took. Each has a sender of its own, whose buffer therefore never fills.
int fill_receiver(const std::string& path) {
  int count = 0;
  while (UnixDatagram::unbound()->try_send_to("x", path)) ++count;
  return count;
}

/// Asks the kernel's list of the IPv6 groups on each interface.
bool has_loopback_joined(const std::string& hex_group) {
  std::ifstream groups("/proc/net/igmp6");
  for (std::string line; std::getline(groups, line);) {
    if (line.find(" lo ") != std::string::npos && line.find(hex_group) != std::string::npos) return true;
  }
  return false;
}

}  // namespace

TEST_CASE("UDP and Unix-domain datagrams can be peeked at, waited for and tried") {
  on_kernel([] {
    const UdpSocket sender = *UdpSocket::bind("127.0.0.1:0");
    const UdpSocket receiver = *UdpSocket::bind("127.0.0.1:0");
    sender.connect(receiver.local_address()).value();
    check_peeks_and_try_calls(sender, receiver, sender.local_address(), receiver.local_address());

    const UnixDatagram local_sender = *UnixDatagram::bind(own_unix_name("from"));
    const UnixDatagram local_receiver = *UnixDatagram::bind(own_unix_name("to"));
    local_sender.connect(own_unix_name("to")).value();
    check_peeks_and_try_calls(local_sender, local_receiver, own_unix_name("from"), own_unix_name("to"));
  });
}

TEST_CASE("a Unix-domain datagram says who sent it, whatever the length of the path") {
  on_kernel([] {
    std::array<char, 8> buffer{};
    const std::string to = own_unix_name("named");
    const UnixDatagram receiver = *UnixDatagram::bind(to);
    for (const std::size_t length : {40, 107, 108}) {
      std::string path = "/tmp/" + own_unix_name("").substr(1);
      path.resize(length, 'x');
      const UnixDatagram sender = *UnixDatagram::bind(path);
      CHECK(UnixDatagram::bind(path).error() == std::errc::address_in_use);
      CHECK(unlink(path.c_str()) == 0);
      wait(sender.send_to("x", to)).value();
      CHECK(wait(receiver.recv_from(buffer))->from == path);
    }
    const UnixDatagram unbound = *UnixDatagram::unbound();
    wait(unbound.send_to("x", to)).value();
    CHECK(wait(receiver.recv_from(buffer))->from.empty());
    CHECK(wait(unbound.send_to("x", "")).error() == std::errc::invalid_argument);
    CHECK(wait(unbound.send_to("x", std::string(109, 'x'))).error() == std::errc::filename_too_long);
    CHECK(wait(unbound.send_to("x", own_unix_name("nobody"))).error() == std::errc::connection_refused);
    CHECK(wait(unbound.send("x")).error() == std::errc::not_connected);
  });
}

TEST_CASE("a sender waits for a full Unix-domain receiver, without spinning") {
  on_kernel([] {
    std::array<char, 8> buffer{};
    const std::string path = own_unix_name("full");
    const UnixDatagram receiver = *UnixDatagram::bind(path);
    const UnixDatagram sender = *UnixDatagram::unbound();
    int queued = fill_receiver(path);

    const Clock::time_point start = Clock::now();
    CHECK(sender.try_send_to("x", path).error() == std::errc::operation_would_block);
    wait(sender.writable()).value();
    CHECK(Clock::now() - start >= 1ms);

    auto sending = sender.send_to("y", path);
    CHECK(has_to_wait(sending));
    CHECK(Description(sending).entries.back() == "a timer");
    wait(receiver.recv(buffer)).value();
    CHECK(*wait(sending) == 1);

    sender.connect(path).value();
    sending = sender.send("z");
    CHECK(has_to_wait(sending));
    wait(receiver.recv(buffer)).value();
    CHECK(*wait(sending) == 1);
    for (; queued > 0; --queued) wait(receiver.recv(buffer)).value();
    CHECK(buffer[0] == 'z');
  });
}

TEST_CASE("a send that waits for a full peer goes on when the socket connects to another") {
  on_kernel([] {
    const UnixDatagram full = *UnixDatagram::bind(own_unix_name("old"));
    const UnixDatagram other = *UnixDatagram::bind(own_unix_name("new"));
    fill_receiver(own_unix_name("old"));
    const UnixDatagram sender = *UnixDatagram::unbound();
    sender.connect(own_unix_name("old")).value();
    auto sending = sender.send("x");
    CHECK(has_to_wait(sending));
    sender.connect(own_unix_name("new")).value();
    CHECK(*wait(sending) == 1);
  });
}

// qemu-user 7.2 lacks MCAST_JOIN_GROUP.
TEST_CASE("IPv4 multicast reaches the members of a group, until they leave" * doctest::skip(under_qemu)) {
  on_kernel([] {
    std::array<char, 8> buffer{};
    const UdpSocket first = *UdpSocket::bind("239.255.77.1:0", {.reuse_port = true});
    const SocketAddress group = first.local_address();
    const UdpSocket second = *UdpSocket::bind_with(group, {.reuse_port = true}, [](const NewSocket& socket) {
      return socket.set_option(IPPROTO_IP, IP_MULTICAST_ALL, 0);
    });
    const UdpSocket sender = *UdpSocket::bind("127.0.0.1:0");
    sender.set_multicast_if_v4("lo").value();
    sender.set_multicast_ttl_v4(0).value();
    CHECK(option_of(sender.native_handle(), IPPROTO_IP, IP_MULTICAST_TTL) == 0);
    for (const UdpSocket* member : {&first, &second}) member->join_multicast_v4(group, "lo").value();
    wait(sender.send_to("a", group)).value();
    for (const UdpSocket* member : {&first, &second}) CHECK(*wait(member->recv(buffer)) == 1);

    second.leave_multicast_v4(group, "lo").value();
    wait(sender.send_to("bb", group)).value();
    CHECK(*wait(first.recv(buffer)) == 2);
    second.join_multicast_v4(group, "lo").value();
    wait(sender.send_to("ccc", group)).value();
    CHECK(*wait(second.recv(buffer)) == 3);

    // The loopback interface itself brings every datagram back, so only the kernel's record shows this option.
    sender.set_multicast_loop_v4(false).value();
    CHECK(option_of(sender.native_handle(), IPPROTO_IP, IP_MULTICAST_LOOP) == 0);
  });
}

// Linux has no route for IPv6 multicast on the loopback interface, so this test sends nothing.
// qemu-user 7.2 lacks MCAST_JOIN_GROUP.
TEST_CASE("IPv6 multicast joins and leaves a group, and sets the sender's options" * doctest::skip(under_qemu)) {
  if (!has_ipv6()) return;
  const UdpSocket socket = *UdpSocket::bind("[::1]:0");
  // The eight digits make a group that no other process joins.
  const std::string digits = std::to_string(10'000'000 + getpid());
  const std::string group = "ff11::" + digits.substr(0, 4) + ':' + digits.substr(4);
  const std::string listed = "ff11" + std::string(20, '0') + digits;
  socket.join_multicast_v6(address_of("[" + group + "%lo]:0")).value();
  CHECK(has_loopback_joined(listed));
  socket.leave_multicast_v6(address_of("[" + group + "]:0"), "lo").value();
  CHECK_FALSE(has_loopback_joined(listed));

  socket.set_multicast_if_v6("lo").value();
  socket.set_multicast_hops_v6(7).value();
  socket.set_multicast_loop_v6(false).value();
  CHECK(option_of(socket.native_handle(), IPPROTO_IPV6, IPV6_MULTICAST_IF) == if_nametoindex("lo"));
  CHECK(option_of(socket.native_handle(), IPPROTO_IPV6, IPV6_MULTICAST_HOPS) == 7);
  CHECK(option_of(socket.native_handle(), IPPROTO_IPV6, IPV6_MULTICAST_LOOP) == 0);
  CHECK(socket.join_multicast_v4(address_of("239.255.77.2:0"), "lo").has_value());
}

// qemu-user 7.2 lacks MCAST_JOIN_GROUP.
TEST_CASE("a mistake in a multicast call gives its cause" * doctest::skip(under_qemu)) {
  const UdpSocket socket = *UdpSocket::bind("127.0.0.1:0");
  const SocketAddress group = address_of("239.255.77.3:0");
  CHECK(socket.join_multicast_v4(group, "no-such-name").error() == std::errc::no_such_device);
  CHECK(socket.set_multicast_if_v4(std::string_view("lo\0x", 4)).error() == std::errc::no_such_device);
  CHECK(socket.join_multicast_v6(group, "lo").error() == std::errc::address_family_not_supported);
  CHECK(socket.join_multicast_v4(socket.local_address(), "lo").error() == std::errc::invalid_argument);
  CHECK(socket.leave_multicast_v4(group, "lo").error() == std::errc::address_not_available);
  CHECK(socket.join_multicast_v4(group, "lo").has_value());
  CHECK(socket.join_multicast_v4(group, "lo").error() == std::errc::address_in_use);
  CHECK(socket.set_multicast_ttl_v4(256).error() == std::errc::invalid_argument);
  CHECK(socket.set_multicast_hops_v6(1).error() == std::errc::no_protocol_option);
  socket.close();
  CHECK(socket.leave_multicast_v4(group, "lo").error() == Errc::closed);
}

TEST_CASE("a Unix-domain socket that loses or changes its peer loses its unread datagrams") {
  on_kernel([] {
    std::array<char, 8> buffer{};
    const UnixDatagram other = *UnixDatagram::bind(own_unix_name("next peer"));
    for (const bool changes_peer : {false, true}) {
      const auto ends = *UnixDatagram::pair();
      CHECK(*ends.second.try_send("x") == 1);
      ends.second.close();
      CHECK(*wait(ends.first.peek(buffer)) == 1);
      if (changes_peer) {
        ends.first.connect(own_unix_name("next peer")).value();
      } else {
        CHECK(ends.first.try_send("x").error() == std::errc::connection_refused);
      }
      CHECK(ends.first.try_recv(buffer).error() == std::errc::operation_would_block);
    }
  });
}

}  // namespace rouse::test
