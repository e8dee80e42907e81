// Descriptors and credentials over Unix-domain sockets.
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "sockets.hpp"

namespace rouse::test {
namespace {

template <class Socket>
void check_fd_passing() {
  const auto [sender, receiver] = *Socket::pair();
  const OwnedFd first(eventfd(1, 0));
  const OwnedFd second(eventfd(2, 0));
  const std::array numbers{first.get(), second.get()};
  std::array<char, 8> buffer{};
  std::array<OwnedFd, 3> fds;

  auto cancelled = receiver.recv_with_fds(buffer, fds);
  CHECK(has_to_wait(cancelled));
  CHECK(*wait(sender.send_with_fds("abc", numbers)) == 3);
  wait(receiver.readable()).value();
  cancelled = {};
  const std::ptrdiff_t fds_before = count_open_fds();
  CHECK(*wait(receiver.peek(buffer)) == 3);
  CHECK(count_open_fds() == fds_before);

  const ReceivedWithFds received = *wait(receiver.recv_with_fds(buffer, fds));
  CHECK(received.size == 3);
  REQUIRE(received.fd_count == 2);
  for (std::size_t i = 0; i < 2; ++i) {
    eventfd_t value = 0;
    CHECK(eventfd_read(fds[i].get(), &value) == 0);
    CHECK(value == i + 1);
    CHECK(closes_on_exec(fds[i].get()));
  }
  fds = {};

  wait(sender.send_with_fds("abc", numbers)).value();
  CHECK(wait(receiver.recv_with_fds(buffer, std::span(fds).first(1))).error() == std::errc::message_size);
  CHECK_FALSE(fds[0].is_open());
  CHECK(count_open_fds() == fds_before);
  wait(sender.send_with_fds("abc", {})).value();
  CHECK(wait(receiver.recv_with_fds(buffer, fds))->fd_count == 0);

  // The kernel puts the credentials before the descriptors.
  const int on = 1;
  REQUIRE(setsockopt(receiver.native_handle(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on) == 0);
  std::vector<int> many(254, first.get());
  std::vector<OwnedFd> room(many.size());
  CHECK(wait(sender.send_with_fds("x", many)).error() == std::errc::argument_list_too_long);
  many.pop_back();
  wait(sender.send_with_fds("x", many)).value();
  CHECK(wait(receiver.recv_with_fds(buffer, room))->fd_count == 253);
  CHECK(wait(sender.send_with_fds("x", std::array{-1})).error() == std::errc::bad_file_descriptor);
}

}  // namespace

TEST_CASE("descriptors pass over streams and datagrams, and none leaks") {
  on_kernel(check_fd_passing<UnixStream>);
  on_kernel(check_fd_passing<UnixDatagram>);
}

TEST_CASE("on a stream, descriptors come with the first byte, and a plain read closes them") {
  on_kernel([] {
    const auto [sender, receiver] = *UnixStream::pair();
    auto [kept, passed] = *UnixStream::pair();
    const std::array numbers{passed.native_handle()};
    std::array<char, 1> buffer{};
    std::array<OwnedFd, 1> fds;
    CHECK(wait(sender.send_with_fds("", numbers)).error() == std::errc::invalid_argument);
    CHECK_MISUSE(static_cast<void>(wait(receiver.recv_with_fds({}, fds))), "empty buffer");
    wait(sender.send_with_fds("ab", numbers)).value();
    CHECK(wait(receiver.recv_with_fds(buffer, fds))->fd_count == 1);
    CHECK(wait(receiver.recv_with_fds(buffer, fds))->fd_count == 0);
    fds = {};

    wait(sender.send_with_fds("c", numbers)).value();
    passed.close();
    CHECK(kept.try_read(buffer).error() == std::errc::operation_would_block);
    CHECK(*wait(receiver.read(buffer)) == 1);
    CHECK(*wait(kept.read(buffer)) == 0);

    sender.close();
    CHECK(wait(receiver.recv_with_fds(buffer, fds))->size == 0);
    CHECK(wait(receiver.send_with_fds("x", {})).error() == std::errc::broken_pipe);
  });
}

TEST_CASE("a send of descriptors that is cancelled while it waits has sent none") {
  on_kernel([] {
    const auto [sender, receiver] = *UnixDatagram::pair();
    const std::array numbers{sender.native_handle()};
    std::array<char, 1> buffer{};
    std::array<OwnedFd, 1> fds;
    while (sender.try_send("x")) {
    }
    auto sending = sender.send_with_fds("y", numbers);
    CHECK(has_to_wait(sending));
    while (receiver.try_recv(buffer)) {
    }
    wait(sender.writable()).value();
    sending = {};
    CHECK(receiver.try_recv(buffer).error() == std::errc::operation_would_block);

    wait(sender.send_with_fds("", numbers)).value();
    CHECK(wait(receiver.recv_with_fds(buffer, fds))->fd_count == 1);
    const std::ptrdiff_t fds_before = count_open_fds();
    wait(sender.send_with_fds("too long", numbers)).value();
    CHECK(wait(receiver.recv_with_fds(buffer, fds)).error() == std::errc::message_size);
    CHECK(count_open_fds() == fds_before);
  });
}

TEST_CASE("at the limit of open files, the descriptors that did fit are closed again") {
  const ChildResult child = run_in_child([] {
    on_kernel([] {
      const auto [sender, receiver] = *UnixStream::pair();
      const std::vector<int> numbers(100, STDERR_FILENO);
      std::vector<OwnedFd> room(numbers.size());
      std::array<char, 1> buffer{};
      wait(sender.send_with_fds("x", numbers)).value();
      const std::ptrdiff_t fds_before = count_open_fds();
      const rlimit limit{64, 64};
      REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
      CHECK(wait(receiver.recv_with_fds(buffer, room)).error() == std::errc::too_many_files_open);
      CHECK(count_open_fds() == fds_before);
    });
  });
  CHECK_MESSAGE(child.succeeded(), child.output);
}

TEST_CASE("a Unix-domain stream knows who its peer is") {
  on_kernel([] {
    const UnixListener listener = *UnixListener::bind(own_unix_name("credentials"));
    const UnixStream client = *wait(UnixStream::connect(own_unix_name("credentials")));
    const UnixStream server = *wait(listener.accept());
    client.close();
    const PeerCredentials peer = *server.peer_cred();
    CHECK(peer.pid == getpid());
    CHECK(peer.uid == geteuid());
    CHECK(peer.gid == getegid());
    CHECK(client.peer_cred().error() == Errc::closed);
  });
}

}  // namespace rouse::test
