// UDP, Unix-domain sockets, descriptors of the user's own, and files.
#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <filesystem>

#include <rouse/rouse.hpp>

#include "support/loopback.hpp"
#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

class ScratchFolder {
 public:
  ScratchFolder() { REQUIRE(mkdtemp(path_.data()) != nullptr); }
  ~ScratchFolder() { std::filesystem::remove_all(path_); }
  std::string operator/(std::string_view name) const { return (path_ + '/').append(name); }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "rouse-XXXXXX";
};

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
  far.connect(far.local_address()).value();  // it keeps its port, and refuses others
  CHECK(*runtime.block_on(near.send("abc")) == 3);
  CHECK(runtime.block_on(near.recv(buffer)).error() == std::errc::connection_refused);
}

TEST_CASE("Unix-domain sockets connect by path or abstract name, and wait at a full backlog") {
  Runtime runtime({.workers = 2});
  const ScratchFolder folder;
  for (const std::string& path : {folder / "socket", '\0' + folder / "abstract"}) {
    const UnixListener listener = *UnixListener::bind(path, 1);
    CHECK(UnixListener::bind(path).error() == std::errc::address_in_use);
    for (int i = 0; i < 5; ++i) {
      runtime.spawn([path]() -> Task<> {
        const UnixStream stream = *co_await UnixStream::connect(path);
        (co_await stream.write_all("hello")).value();
      });
    }
    for (int i = 0; i < 5; ++i) {
      UnixStream peer = *runtime.block_on(listener.accept());
      CHECK(runtime.block_on(read_to_end(peer)) == "hello");
    }
  }
  CHECK(runtime.block_on(UnixStream::connect(folder / "absent")).error() == std::errc::no_such_file_or_directory);
  CHECK(UnixListener::bind(folder / std::string(200, 'x')).error() == std::errc::filename_too_long);
  CHECK(UnixListener::bind("").error() == std::errc::invalid_argument);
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

TEST_CASE("an AsyncFd works on a pipe, raises no SIGPIPE, and gives the descriptor back as it was") {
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
    reader.close();
    CHECK(close(ends[0]) == 0);
    CHECK(runtime.block_on(writer.write("x")).error() == std::errc::broken_pipe);
  }
  CHECK((fcntl(ends[1], F_GETFL) & O_NONBLOCK) == 0);
  CHECK(close(ends[1]) == 0);
  CHECK_THROWS_AS(AsyncFd(-1), std::system_error);
}

TEST_CASE("readable() is true to the descriptor, however much other code has read") {
  Runtime runtime({.workers = 1});
  const int fd = eventfd(0, EFD_SEMAPHORE);
  const AsyncFd counter(fd);
  CHECK(runtime.block_on(counter.writable()).has_value());
  auto waiting = runtime.spawn(counter.readable());
  eventfd_write(fd, 2);
  CHECK(block_on(waiting).has_value());
  for (eventfd_t left = 2, taken = 0; left > 0; left -= taken) {
    CHECK(runtime.block_on(counter.readable()).has_value());
    REQUIRE(eventfd_read(fd, &taken) == 0);
  }
  CHECK(runtime.block_on(timeout(1ms, counter.readable())).error() == Errc::elapsed);
  counter.close();
  close(fd);
}

TEST_CASE("a file is written and read at offsets") {
  Runtime runtime({.workers = 1});
  const ScratchFolder folder;
  CHECK(runtime.block_on(File::open(folder / "data")).error() == std::errc::no_such_file_or_directory);
  const File file = *runtime.block_on(File::open(folder / "data", {.create_new = true}));
  CHECK(runtime.block_on(File::open(folder / "data", {.create_new = true})).error() == std::errc::file_exists);
  const auto [second, first] = runtime.block_on(join(file.write_at("world", 6), file.write_at("hello ", 0)));
  CHECK((first && second));
  CHECK(runtime.block_on(file.sync()).has_value());
  CHECK(*runtime.block_on(file.size()) == 11);
  CHECK(fcntl(file.native_handle(), F_GETFD) == FD_CLOEXEC);

  const File read_only = *block_on(File::open(folder / "data"));
  std::string text(10, '.');
  CHECK(*block_on(read_only.read_at(text, 3)) == 8);
  CHECK(text == "lo world..");
  CHECK(*block_on(read_only.read_at(text, 100)) == 0);
  CHECK(block_on(read_only.write_at("x", 0)).error() == std::errc::bad_file_descriptor);
  CHECK(runtime.block_on(AsyncFd(read_only.native_handle()).read(text)).error() == Errc::not_pollable);
  CHECK(*block_on(block_on(File::open(folder / "data", {.truncate = true}))->size()) == 0);
  CHECK_MISUSE(static_cast<void>(block_on(File().sync())), "this File is empty");
}

}  // namespace rouse::test
