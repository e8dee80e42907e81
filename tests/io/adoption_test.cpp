// Adopting and releasing a socket's file descriptor.
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "sockets.hpp"

namespace rouse::test {
namespace {

/// Releases the socket, and adopts it in the state in which a parent process would have passed it on.
template <class Socket>
Socket readopted(const Socket& socket) {
  const int number = socket.native_handle();
  OwnedFd fd = *socket.release();
  CHECK(fd.get() == number);
  CHECK(socket.native_handle() == -1);
  CHECK(socket.release().error() == Errc::closed);
  REQUIRE(fcntl(number, F_SETFL, 0) == 0);
  REQUIRE(fcntl(number, F_SETFD, 0) == 0);
  Socket adopted = *Socket::adopt(std::move(fd));
  CHECK(adopted.native_handle() == number);
  CHECK((fcntl(number, F_GETFL) & O_NONBLOCK) != 0);
  CHECK(closes_on_exec(number));
  return adopted;
}

/// Also checks that the refused descriptor stays with its owner, unchanged.
template <class Socket>
std::error_code refusal_of(int original) {
  OwnedFd fd(dup(original));
  const int number = fd.get();
  const int flags = fcntl(number, F_GETFL);
  const std::error_code error = Socket::adopt(static_cast<OwnedFd&&>(fd)).error();
  CHECK(fd.get() == number);
  CHECK(fcntl(number, F_GETFD) == 0);
  CHECK(fcntl(number, F_GETFL) == flags);
  return error;
}

}  // namespace

// A descriptor that had stayed in the epoll set would fail its next wait with `Errc::already_watched`.
// qemu-user 7.2 lacks SO_PEERNAME, with which a TCP connection is adopted.
TEST_CASE("a release fails the waiting calls, and the descriptor can be adopted and waited for again" *
          doctest::skip(under_qemu)) {
  on_kernel([] {
    std::array<char, 8> buffer{};
    const TcpListener old_listener = *TcpListener::bind("127.0.0.1:0");
    auto accepting = spawn(old_listener.accept());
    wait(yield_now());
    const TcpListener listener = readopted(old_listener);
    CHECK(wait(accepting).error() == Errc::closed);
    CHECK(listener.local_address() == old_listener.local_address());
    auto accept = listener.accept();
    CHECK(has_to_wait(accept));
    CHECK(Description(accept).entries.back() == "a socket, to accept");

    const TcpStream client = *wait(TcpStream::connect(listener.local_address()));
    const TcpStream old_server = *wait(accept);
    auto old_read = old_server.read(buffer);
    CHECK(has_to_wait(old_read));
    const TcpStream server = readopted(old_server);
    CHECK(server.peer_address() == client.local_address());
    CHECK(server.local_address() == client.peer_address());
    auto read = server.read(buffer);
    CHECK(has_to_wait(read));
    wait(client.write_all("abc")).value();
    CHECK(wait(old_read).error() == Errc::closed);
    CHECK(*wait(read) == 3);
  });
}

TEST_CASE("datagram and Unix-domain sockets keep what had arrived when they are released and adopted") {
  on_kernel([] {
    std::array<char, 8> buffer{};
    const UdpSocket udp = *UdpSocket::bind("127.0.0.1:0");
    wait(udp.send_to("a", udp.local_address())).value();
    const UdpSocket new_udp = readopted(udp);
    CHECK(wait(new_udp.recv_from(buffer))->from == new_udp.local_address());

    const auto datagrams = *UnixDatagram::pair();
    wait(datagrams.first.send("")).value();
    const UnixDatagram receiver = readopted(datagrams.second);
    CHECK(wait(receiver.recv_with_fds({}, {}))->size == 0);

    const UnixListener old_listener = *UnixListener::bind(own_unix_name("adopted"));
    const UnixStream old_client = *wait(UnixStream::connect(own_unix_name("adopted")));
    const UnixListener listener = readopted(old_listener);
    const UnixStream server = *wait(listener.accept());
    wait(server.write_all("abc")).value();
    const UnixStream client = readopted(old_client);
    CHECK(*wait(client.read(buffer)) == 3);
  });
}

// qemu-user 7.2 lacks SO_PEERNAME, with which a TCP connection is adopted.
TEST_CASE("the wrong kind of descriptor is refused with the reason, and stays with the caller" *
          doctest::skip(under_qemu)) {
  const OwnedFd file(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  const OwnedFd idle_tcp(socket(AF_INET, SOCK_STREAM, 0));
  const OwnedFd idle_unix(socket(AF_UNIX, SOCK_STREAM, 0));
  const OwnedFd packets(socket(AF_UNIX, SOCK_SEQPACKET, 0));
  const TcpListener listener = *TcpListener::bind("127.0.0.1:0");
  const UdpSocket udp = *UdpSocket::bind("127.0.0.1:0");
  CHECK(TcpStream::adopt(OwnedFd()).error() == std::errc::bad_file_descriptor);
  CHECK(refusal_of<TcpListener>(file.get()) == std::errc::not_a_socket);
  CHECK(refusal_of<TcpListener>(idle_unix.get()) == std::errc::address_family_not_supported);
  CHECK(refusal_of<UnixDatagram>(udp.native_handle()) == std::errc::address_family_not_supported);
  CHECK(refusal_of<TcpListener>(udp.native_handle()) == std::errc::wrong_protocol_type);
  CHECK(refusal_of<UdpSocket>(listener.native_handle()) == std::errc::wrong_protocol_type);
  CHECK(refusal_of<UnixStream>(packets.get()) == std::errc::wrong_protocol_type);
  CHECK(refusal_of<TcpListener>(idle_tcp.get()) == Errc::not_listening);
  CHECK(refusal_of<UnixListener>(idle_unix.get()) == Errc::not_listening);
  CHECK(refusal_of<TcpStream>(listener.native_handle()) == std::errc::not_connected);
  CHECK(refusal_of<UnixStream>(idle_unix.get()) == std::errc::not_connected);
}

TEST_CASE("a released socket has lost the option that rouse set for its own reads") {
  on_kernel([] {
    const Connection ends = wait(connect_pair());
    std::array<char, 1> buffer{};
    while (option_of(ends.server.native_handle(), IPPROTO_TCP, TCP_INQ) == 0) {
      wait(ends.client.write_all("x")).value();
      wait(ends.server.read_exact(buffer)).value();
      CHECK(ends.server.try_read(buffer).error() == std::errc::operation_would_block);
    }
    CHECK(option_of(ends.server.release()->get(), IPPROTO_TCP, TCP_INQ) == 0);
  });
}

TEST_CASE("a socket outlives its runtime by being released") {
  const TcpListener listener = *TcpListener::bind("127.0.0.1:0");
  CHECK(Runtime({.workers = 1}).block_on(timeout(0s, listener.accept())).error() == Errc::elapsed);
  const TcpListener again = *TcpListener::adopt(*listener.release());
  Runtime next({.workers = 1});
  const TcpStream client = *next.block_on(TcpStream::connect(again.local_address()));
  CHECK(next.block_on(again.accept())->peer_address() == client.local_address());
}

TEST_CASE("a simulation has no descriptors to adopt or release, and no Unix-domain datagrams") {
  simulate(1, fiber([] {
             const TcpListener listener = *TcpListener::bind("127.0.0.1:0");
             CHECK_MISUSE(static_cast<void>(listener.release()), "file descriptor is real I/O");
             CHECK_MISUSE(static_cast<void>(TcpListener::adopt(OwnedFd())), "adopted socket is real I/O");
             CHECK_MISUSE(static_cast<void>(UnixDatagram::unbound()), "Unix-domain socket is real I/O");
           }));
}

// qemu-user 7.2 lacks SO_PEERNAME, with which a TCP connection is adopted.
TEST_CASE("a connection that has ended can be adopted, with its unread bytes" * doctest::skip(under_qemu)) {
  on_kernel([] {
    for (const char* where : {"127.0.0.1:0", "[::1]:0"}) {
      if (!TcpListener::bind(where)) continue;
      const Connection ends = wait(connect_pair(where));
      ends.client.shutdown_write().value();
      wait(ends.server.write_all("reply")).value();
      ends.server.close();
      block_until_kernel_reports(ends.client.native_handle(), POLLHUP);
      TcpStream client = readopted(ends.client);
      CHECK(client.peer_address() == ends.server.local_address());
      CHECK(wait(read_to_end(client)) == "reply");
    }
  });
}

}  // namespace rouse::test
