// Socket options, adoption, readiness, datagrams and descriptor passing, with each allocation failing in turn.
#include <unistd.h>

#include <array>
#include <string>
#include <vector>

#include "failures/faults.hpp"

namespace rouse::test {
namespace {

TEST_CASE("faults in a race of addresses with options, and in peeks and waits for readiness") {
  check_under_faults([](Witness&) -> Task<bool> {
    const auto setup = [](const NewSocket& socket) -> Result<void> {
      return socket.address().is_ipv6() ? std::errc::permission_denied : Result<void>();
    };
    const TcpListener listener = *TcpListener::bind_with("127.0.0.1:0", {}, setup);
    std::vector<SocketAddress> addresses(2, listener.local_address());
    addresses[0] = SocketAddress::parse("[::1]:0")->with_port(addresses[1].port());
    const TcpStream client = *co_await TcpStream::connect_with(addresses, {.recv_buffer_size = 4096}, setup);
    const TcpStream server = *co_await listener.accept();
    std::array<char, 8> buffer{};
    (co_await client.writable()).value();
    client.try_write("x").value();
    (co_await server.readable()).value();
    const std::size_t peeked = *co_await server.peek(buffer);
    co_return peeked == *server.try_read(buffer);
  });
}

// qemu-user 7.2 lacks MCAST_JOIN_GROUP.
TEST_CASE("faults in datagrams and in passing descriptors" * doctest::skip(under_qemu)) {
  check_under_faults([](Witness&) -> Task<bool> {
    std::array<char, 8> buffer{};
    const UdpSocket udp = *UdpSocket::bind("127.0.0.1:0");
    udp.join_multicast_v4(*SocketAddress::parse("239.255.77.4:0"), "lo").value();
    udp.try_send_to("one", udp.local_address()).value();
    const Datagram datagram = *co_await udp.peek_from(buffer);

    const auto ends = *UnixDatagram::pair();
    const std::array numbers{udp.native_handle()};
    std::array<OwnedFd, 1> fds;
    (co_await ends.first.send_with_fds("x", numbers)).value();
    (co_await ends.second.recv_with_fds(buffer, fds)).value();
    const UdpSocket duplicate = *UdpSocket::adopt(std::move(fds[0]));
    const std::size_t size = *co_await duplicate.recv(buffer);
    co_return size == datagram.size&& duplicate.release()->is_open();
  });
}

TEST_CASE("for want of memory, an adoption keeps no descriptor and a receive loses no datagram") {
  Runtime runtime({.workers = 1});
  const std::string name = std::string(1, '\0') + "rouse-faults-datagrams-" + std::to_string(getpid());
  for_each_fault([&](FaultPlan plan) {
    std::array<char, 8> buffer{};
    UnixDatagram socket = *UnixDatagram::bind(name);
    runtime.block_on(socket.send_to("x", name)).value();
    OwnedFd fd = *socket.release();
    bool has_received = false;
    const auto receive = [&]() -> Task<bool> {
      socket = *UnixDatagram::adopt(static_cast<OwnedFd&&>(fd));
      const Result<UnixMessage> message = co_await socket.recv_from(buffer);
      has_received = message->from == name;
      co_return has_received;
    };
    const bool met_fault = call_with_faults(plan, [&] { return runtime.block_on(receive); });
    if (fd.is_open()) socket = *UnixDatagram::adopt(std::move(fd));
    CHECK(socket.try_recv(buffer).has_value() != has_received);
    return met_fault;
  });
}

}  // namespace
}  // namespace rouse::test
