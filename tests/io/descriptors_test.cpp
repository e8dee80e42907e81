// UDP, Unix-domain sockets, and descriptors of the user's own.
#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <climits>
#include <csignal>

#include <rouse/rouse.hpp>

#include "io/system.hpp"
#include "support/descriptors.hpp"
#include "support/loopback.hpp"
#include "support/runtimes.hpp"
#include "support/scratch_folder.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

/// The two ends of a pipe, or of a pair of Unix-domain sockets. The end `in` is for reading.
struct RawEnds {
  static RawEnds of_pipe(int flags = 0) {
    std::array<int, 2> ends{};
    REQUIRE(pipe2(ends.data(), flags) == 0);
    return {detail::OwnedFd(ends[0]), detail::OwnedFd(ends[1])};
  }
  static RawEnds of_sockets(int type) {
    std::array<int, 2> ends{};
    REQUIRE(socketpair(AF_UNIX, type, 0, ends.data()) == 0);
    return {detail::OwnedFd(ends[0]), detail::OwnedFd(ends[1])};
  }

  detail::OwnedFd in;
  detail::OwnedFd out;
};

std::vector<Bytes> in_single_bytes(std::string_view text) {
  std::vector<Bytes> pieces;
  for (std::size_t i = 0; i < text.size(); ++i) pieces.emplace_back(text.substr(i, 1));
  return pieces;
}

}  // namespace

TEST_CASE("datagrams arrive whole, with their sender, however many came in one event") {
  Runtime runtime({.workers = 1});
  for (const std::string where : {"127.0.0.1:0", "[::1]:0"}) {
    if (where == "[::1]:0" && !has_ipv6()) continue;
    const UdpSocket sender = *UdpSocket::bind(where);
    const UdpSocket receiver = *UdpSocket::bind(where);
    auto receiving = runtime.spawn([&]() -> Task<Strings> {
      Strings received;
      for (std::array<char, 4> buffer{}; received.size() < 3;) {
        const Datagram datagram = *co_await receiver.recv_from(buffer);
        CHECK(datagram.from == sender.local_address());
        received.push_back(std::string(buffer.data(), datagram.size) + (datagram.truncated ? "..." : ""));
      }
      co_return received;
    });
    const Strings sent = {"a", "", "too long"};
    runtime.block_on([&]() -> Task<> {
      for (const std::string& text : sent) (co_await sender.send_to(text, receiver.local_address())).value();
    });
    CHECK(block_on(receiving) == Strings{"a", "", "too ..."});
  }
}

TEST_CASE("a connected UDP socket reports a datagram that is too long, and a peer that is gone") {
  Runtime runtime({.workers = 1});
  const UdpSocket near = *UdpSocket::bind("127.0.0.1:0");
  const UdpSocket far = *UdpSocket::bind("127.0.0.1:0");
  near.connect(far.local_address()).value();
  std::array<char, 2> buffer{};
  CHECK(*runtime.block_on(near.send("abc")) == 3);
  CHECK(runtime.block_on(far.recv(buffer)).error() == std::errc::message_size);
  far.connect(far.local_address()).value();  // `far` keeps its port, and refuses other senders
  CHECK(*runtime.block_on(near.send("abc")) == 3);
  CHECK(runtime.block_on(near.recv(buffer)).error() == std::errc::connection_refused);
}

TEST_CASE("a UDP socket on every interface serves IPv4 peers, and knows its address once it connects") {
  Runtime runtime({.workers = 1});
  for (const std::string where : {"0.0.0.0:0", ":0"}) {
    const UdpSocket server = *UdpSocket::bind(where);
    const UdpSocket client = *UdpSocket::bind("127.0.0.1:0");
    const SocketAddress bound = server.local_address();
    const SocketAddress reached = client.local_address().with_port(bound.port());
    std::array<char, 8> buffer{};
    CHECK(*runtime.block_on(client.send_to("ask", reached)) == 3);
    const Datagram request = *runtime.block_on(server.recv_from(buffer));
    CHECK(request.from == client.local_address());
    CHECK(*runtime.block_on(server.send_to("answer", request.from)) == 6);
    CHECK(runtime.block_on(client.recv_from(buffer))->from == reached);
    CHECK(server.local_address() == bound);

    server.connect(request.from).value();
    CHECK(server.local_address() == reached);
    CHECK(*runtime.block_on(server.send("")) == 0);
    CHECK(*runtime.block_on(client.recv(buffer)) == 0);
    server.close();
    CHECK(server.local_address() == bound);
  }
}

TEST_CASE("Unix-domain sockets connect by a path or an abstract name of up to 108 bytes") {
  Runtime runtime({.workers = 1});
  const ScratchFolder folder;
  for (std::string path : {folder / "socket", '\0' + folder / "abstract"}) {
    for (const std::size_t size : {path.size(), std::size_t{107}, std::size_t{108}}) {
      path.resize(size, 'x');
      const UnixListener listener = *UnixListener::bind(path);
      CHECK(UnixListener::bind(path).error() == std::errc::address_in_use);
      if (path[0] != '\0') CHECK(std::filesystem::is_socket(path));
      runtime.block_on(runtime.block_on(UnixStream::connect(path))->write_all("hello")).value();
      UnixStream peer = *runtime.block_on(listener.accept());
      CHECK(runtime.block_on(read_to_end(peer)) == "hello");
    }
    CHECK(UnixListener::bind(path + 'x').error() == std::errc::filename_too_long);
    CHECK(runtime.block_on(UnixStream::connect(path + 'x')).error() == std::errc::filename_too_long);
  }
  CHECK(runtime.block_on(UnixStream::connect(folder / "absent")).error() == std::errc::no_such_file_or_directory);
  CHECK(UnixListener::bind("").error() == std::errc::invalid_argument);
}

TEST_CASE("a Unix-domain socket waits at a full backlog") {
  Runtime runtime({.workers = 1});
  const ScratchFolder folder;
  const UnixListener listener = *UnixListener::bind(folder / "socket", 0);  // Linux admits one more connection
  const UnixStream first = *block_on(UnixStream::connect(folder / "socket"));
  auto second = UnixStream::connect(folder / "socket");
  REQUIRE(Poller().poll(second).is_pending());
  CHECK(runtime.block_on(listener.accept()).has_value());
  CHECK(block_on(second).has_value());
}

TEST_CASE("a pair of Unix-domain sockets carries more than its buffers hold") {
  Runtime runtime({.workers = 2});
  std::pair<UnixStream, UnixStream> ends = *UnixStream::pair();
  const std::string text = numbered_text(1'000'000);
  auto reading = runtime.spawn(read_to_end(ends.second));
  runtime.block_on(ends.first.write_all(text)).value();
  ends.first.close();
  const bool is_intact = block_on(reading) == text;
  CHECK(is_intact);
}

TEST_CASE("an AsyncFd works on a pipe, and gives the descriptor back as it was") {
  Runtime runtime({.workers = 1});
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  {
    AsyncFd reader(ends[0]);
    const AsyncFd writer(ends[1]);
    const std::string text = numbered_text(300'000);
    std::string received(text.size(), ' ');
    const auto [written, read] = runtime.block_on(join(writer.write_all(text), reader.read_exact(received)));
    const bool is_intact = written && read && received == text;
    CHECK(is_intact);
    CHECK(writer.shutdown_write().error() == std::errc::not_a_socket);
    CHECK(Description(reader.read(received)).entries.back() == "a descriptor, to read");
    reader.close();
    CHECK(close(ends[0]) == 0);
    CHECK(runtime.block_on(writer.write("x")).error() == std::errc::broken_pipe);
  }
  CHECK(is_blocking(ends[1]));
  CHECK(close(ends[1]) == 0);
  CHECK_THROWS_AS(AsyncFd(-1), std::system_error);
}

TEST_CASE("a write to a broken pipe leaves SIGPIPE as it found it") {
  const ChildResult child = run_in_child([] {
    sigset_t sigpipe;
    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    signal(SIGPIPE, SIG_DFL);
    const auto block_sigpipe = [&] { pthread_sigmask(SIG_BLOCK, &sigpipe, nullptr); };
    block_sigpipe();
    Runtime runtime({.workers = 1});
    runtime.block_on(fiber(block_sigpipe));  // otherwise the worker might take the signal sent to the process
    const detail::OwnedFd broken = RawEnds::of_pipe().out;
    const AsyncFd writer(broken.get());
    runtime.block_on(writer.writable()).value();
    const auto pending_after_write = [&] {
      CHECK(block_on(writer.write("x")).error() == std::errc::broken_pipe);
      int count = 0;
      for (const timespec at_once{}; sigtimedwait(&sigpipe, nullptr, &at_once) == SIGPIPE;) ++count;
      return count;
    };
    CHECK(pending_after_write() == 0);
    raise(SIGPIPE);
    CHECK(pending_after_write() == 1);
    kill(getpid(), SIGPIPE);
    CHECK(pending_after_write() == 1);

    sigset_t mask;
    pthread_sigmask(SIG_UNBLOCK, &sigpipe, &mask);
    CHECK(sigismember(&mask, SIGPIPE) == 1);
    CHECK(pending_after_write() == 0);
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    CHECK(sigismember(&mask, SIGPIPE) == 0);
  });
  CHECK_MESSAGE(child.succeeded(), child.output);
}

TEST_CASE("a message of any number of pieces stays whole") {
  Runtime runtime({.workers = 1});
  // Each read of a pipe with O_DIRECT takes what one write gave.
  for (const RawEnds& ends :
       {RawEnds::of_sockets(SOCK_SEQPACKET), RawEnds::of_sockets(SOCK_DGRAM), RawEnds::of_pipe(O_DIRECT)}) {
    const AsyncFd reader(ends.in.get());
    const AsyncFd writer(ends.out.get());
    for (const std::size_t size : {128, 129, IOV_MAX + 1, PIPE_BUF}) {
      const std::string text = numbered_text(size);
      const std::vector<Bytes> pieces = in_single_bytes(text);
      REQUIRE(*runtime.block_on(writer.write_vectored(pieces)) == size);
      runtime.block_on(writer.write_all_vectored(pieces)).value();
      for (int message = 0; message < 2; ++message) {
        std::string received(2 * size, ' ');
        received.resize(*runtime.block_on(reader.read(received)));
        REQUIRE(received == text);
      }
    }
  }
}

TEST_CASE("pieces that a pipe cannot take at once arrive in order") {
  Runtime runtime({.workers = 1});
  const RawEnds ends = RawEnds::of_pipe();
  const AsyncFd reader(ends.in.get());
  const AsyncFd writer(ends.out.get());
  const std::string text = numbered_text(200'000);
  const std::vector<Bytes> pieces = in_single_bytes(text);
  std::string received(text.size(), ' ');
  const auto [written, read] = runtime.block_on(join(writer.write_all_vectored(pieces), reader.read_exact(received)));
  const bool is_intact = written && read && received == text;
  CHECK(is_intact);
}

// qemu-user 7.2 drops a sendmsg() that has no pieces.
TEST_CASE("an empty message is sent, and is not taken for the end" * doctest::skip(under_qemu)) {
  Runtime runtime({.workers = 1});
  for (const int type : {SOCK_SEQPACKET, SOCK_DGRAM}) {
    RawEnds ends = RawEnds::of_sockets(type);
    const AsyncFd reader(ends.in.get());
    const AsyncFd writer(ends.out.get());
    std::array<char, 4> buffer{};
    CHECK(*runtime.block_on(writer.write("")) == 0);
    CHECK(*runtime.block_on(writer.write_vectored({})) == 0);
    for (const int expected : {0, 0, -1}) CHECK(recv(ends.in.get(), buffer.data(), buffer.size(), 0) == expected);

    const auto send_each = [&](const Strings& messages) {
      for (const std::string& message : messages) CHECK(send(ends.out.get(), message.data(), message.size(), 0) >= 0);
    };
    send_each({"", "a", "too long"});
    CHECK(*runtime.block_on(reader.read(buffer)) == 1);
    CHECK(runtime.block_on(reader.read(buffer)).error() == std::errc::message_size);
    send_each({"", "bc", ""});
    writer.shutdown_write().value();
    CHECK(*runtime.block_on(reader.read(buffer)) == 2);
    if (type == SOCK_SEQPACKET) CHECK(*runtime.block_on(reader.read(buffer)) == 0);
  }
}

TEST_CASE("a read that skips many empty messages lets other tasks run") {
  Runtime runtime({.workers = 1});
  const RawEnds ends = RawEnds::of_sockets(SOCK_SEQPACKET);
  const int room = 1 << 20;
  REQUIRE(setsockopt(ends.out.get(), SOL_SOCKET, SO_SNDBUF, &room, sizeof room) == 0);
  for (int i = 0; i < 300; ++i) REQUIRE(send(ends.out.get(), "", 0, MSG_DONTWAIT) == 0);
  REQUIRE(send(ends.out.get(), "x", 1, MSG_DONTWAIT) == 1);
  const AsyncFd reader(ends.in.get());
  runtime.block_on(fiber([&] {
    const JoinHandle<> other = spawn(fiber([] {}));
    std::array<char, 1> buffer{};
    CHECK(*wait(reader.read(buffer)) == 1);
    CHECK(other.is_finished());
  }));
}

TEST_CASE("a second AsyncFd on a descriptor says what to do, and never makes the descriptor block while it is in use") {
  Runtime runtime({.workers = 1});
  const RawEnds ends = RawEnds::of_pipe();
  AsyncFd in_use(ends.out.get());
  in_use = AsyncFd(ends.out.get());
  CHECK(runtime.block_on(in_use.writable()).has_value());
  CHECK(!is_blocking(ends.out.get()));
  in_use.close();
  CHECK(is_blocking(ends.out.get()));

  const AsyncFd refused(ends.out.get());
  in_use = AsyncFd(ends.out.get());
  CHECK(runtime.block_on(in_use.writable()).has_value());
  const std::error_code error = runtime.block_on(refused.write("x")).error();
  CHECK(error == std::errc::file_exists);
  CHECK(error.message().find("share that one") != std::string::npos);
  refused.close();
  CHECK(!is_blocking(ends.out.get()));
  CHECK(*runtime.block_on(in_use.write("x")) == 1);
  in_use.close();
}

TEST_CASE("readable() reports the state of the descriptor, however much other code has read") {
  Runtime runtime({.workers = 1});
  const int fd = eventfd(0, EFD_SEMAPHORE);
  const AsyncFd counter(fd);
  CHECK(runtime.block_on(counter.writable()).has_value());
  Poller poller;
  auto waiting = counter.readable();
  REQUIRE(poller.poll(waiting).is_pending());
  eventfd_write(fd, 2);
  eventually([&] { return poller.wakes() > 0; });
  CHECK(block_on(waiting).has_value());
  for (eventfd_t left = 2, taken = 0; left > 0; left -= taken) {
    CHECK(runtime.block_on(counter.readable()).has_value());
    REQUIRE(eventfd_read(fd, &taken) == 0);
  }
  CHECK(runtime.block_on(timeout(1ms, counter.readable())).error() == Errc::elapsed);
  close(fd);
  CHECK(runtime.block_on(counter.writable()).error() == std::errc::bad_file_descriptor);
  counter.close();
}

}  // namespace rouse::test
