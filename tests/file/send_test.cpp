// Sending a file to a socket.
#include <poll.h>

#include "file/support.hpp"

namespace rouse::test {

TEST_CASE("a file, or a range of it, is sent to a socket that has less room") {
  const ScratchFolder folder;
  const std::string text = numbered_text(3'000'000);
  File file = new_file(folder / "data");
  REQUIRE(block_on(rouse::write_all(file, text)));
  on_each_backend([&](Runtime& runtime) {
    const auto [sender, receiver] = *UnixStream::pair();
    std::string received(text.size(), '.');
    const auto [sent, read] = runtime.block_on(join(file.send_to(sender), receiver.read_exact(received)));
    CHECK(*sent == text.size());
    CHECK((read && received == text));

    const Connection tcp = runtime.block_on(connect_pair());
    CHECK(*runtime.block_on(file.send_to(tcp.client, 10, 5)) == 5);
    CHECK(*runtime.block_on(file.send_to(tcp.client, text.size() - 2, 5)) == 2);
    CHECK(*runtime.block_on(file.send_to(tcp.client, text.size() + 1)) == 0);
    CHECK(runtime.block_on(file.send_to(tcp.client, UINT64_MAX)).error() == std::errc::invalid_argument);
    received.resize(7);
    REQUIRE(runtime.block_on(tcp.server.read_exact(received)));
    CHECK(received == text.substr(10, 5) + text.substr(text.size() - 2));
    CHECK(*runtime.block_on(file.position()) == text.size());
  });
}

TEST_CASE("sending to a peer that does not read ends by a cancellation, a close, or the peer's leaving") {
  const ScratchFolder folder;
  const File file = new_file(folder / "data");
  REQUIRE(block_on(file.truncate(100'000'000)));
  Runtime runtime({.workers = 1});
  const auto until_it_waits = [&] {
    eventually([&] { return to_string(runtime.dump()).find("a socket, to write") != std::string::npos; });
  };
  {
    const auto ends = *UnixStream::pair();
    CHECK(runtime.block_on(timeout(5ms, file.send_to(ends.first))).error() == Errc::elapsed);
    auto sending = runtime.spawn(file.send_to(ends.first));
    until_it_waits();
    CHECK(runtime.metrics().blocking.running == 0);
    ends.first.close();
    CHECK(block_on(sending).error() == Errc::closed);
  }
  const auto ends = *UnixStream::pair();
  auto sending = runtime.spawn(file.send_to(ends.first));
  until_it_waits();
  ends.second.close();
  CHECK(!block_on(sending));
  CHECK(runtime.block_on(file.send_to(ends.first)).error() == std::errc::broken_pipe);
}

TEST_CASE("a send that has given up waiting for much room does not hold up a write that needs little") {
  const ScratchFolder folder;
  const File file = new_file(folder / "data");
  REQUIRE(block_on(file.truncate(100)));
  Runtime runtime({.workers = 1});
  const auto ends = *UnixStream::pair();
  const std::string piece(1000, 'x');
  for (pollfd room{ends.first.native_handle(), POLLOUT, 0}; poll(&room, 1, 0) == 1;)
    REQUIRE(ends.first.try_write(piece));
  CHECK(runtime.block_on(timeout(1ms, file.send_to(ends.first))).error() == Errc::elapsed);
  CHECK(runtime.block_on(ends.first.write_all("x")));
}

TEST_CASE("a read reports a reset that sendfile has met first") {
  const ScratchFolder folder;
  const File file = new_file(folder / "data");
  REQUIRE(block_on(file.truncate(100)));
  Runtime runtime({.workers = 1});
  const Connection tcp = runtime.block_on(connect_pair());
  REQUIRE(runtime.block_on(file.send_to(tcp.client)));
  REQUIRE(runtime.block_on(tcp.server.readable()));
  tcp.server.close();  // The unread bytes make this a reset.
  REQUIRE(runtime.block_on(tcp.client.readable()));
  CHECK(runtime.block_on(file.send_to(tcp.client)).error() == std::errc::connection_reset);
  std::string buffer(1, '.');
  CHECK(runtime.block_on(tcp.client.read(buffer)).error() == std::errc::connection_reset);
}

}  // namespace rouse::test
