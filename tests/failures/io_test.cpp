// Sockets, streams and files, with each allocation and thread start failing in turn.
#include <unistd.h>

#include <array>
#include <filesystem>
#include <ostream>
#include <string>
#include <vector>

#include "failures/faults.hpp"
#include "support/loopback.hpp"
#include "support/scratch_folder.hpp"

namespace rouse::test {
namespace {

TEST_CASE("faults in TCP, look-ups and buffered streams") {
  check_under_faults([](Witness&) -> Task<bool> {
    const auto addresses = co_await resolve("localhost:80");
    Connection first = co_await connect_pair();
    Connection second = co_await connect_pair();
    BufferedWriter writer(first.client);
    const std::string line = numbered_text(1000) + '\n';
    (co_await writer.write_all(line)).value();
    (co_await writer.shutdown_write()).value();
    (co_await copy(first.server, second.client)).value();
    BufferedReader reader(second.server);
    const Result<std::string> received = co_await reader.read_line();
    co_return !addresses->empty() && *received + '\n' == line;
  });
}

TEST_CASE("faults in UDP, Unix-domain sockets and AsyncFd") {
  check_under_faults([](Witness&) -> Task<bool> {
    std::array<char, 8> buffer{};
    const UdpSocket udp = *UdpSocket::bind("127.0.0.1:0");
    (co_await udp.send_to("one", udp.local_address())).value();
    const Datagram datagram = *co_await udp.recv_from(buffer);

    const std::string name = std::string(1, '\0') + "rouse-faults-" + std::to_string(getpid());
    const UnixListener listener = *UnixListener::bind(name);
    const UnixStream client = *co_await UnixStream::connect(name);
    const UnixStream server = *co_await listener.accept();
    const std::vector<Bytes> pieces(200, Bytes("x"));
    (co_await client.write_all_vectored(pieces)).value();
    const AsyncFd borrowed(server.native_handle());
    (co_await borrowed.readable()).value();
    const std::size_t count = *co_await borrowed.read(buffer);
    co_return datagram.size == 3 && count == buffer.size();
  });
}

TEST_CASE("an accept that fails for want of memory leaves the connection for the next accept") {
  Runtime runtime({.workers = 1});
  const TcpListener listener = *TcpListener::bind("127.0.0.1:0");
  for_each_fault([&](FaultPlan plan) {
    const TcpStream client = *runtime.block_on(TcpStream::connect(listener.local_address()));
    TcpStream server;
    const auto accept = [&]() -> Task<bool> {
      server = *co_await listener.accept();
      co_return true;
    };
    const bool met_fault = call_with_faults(plan, [&] { return runtime.block_on(accept); });
    if (server.native_handle() < 0) runtime.block_on(accept);
    CHECK(server.peer_address() == client.local_address());
    return met_fault;
  });
}

TEST_CASE("faults in files, where an open that fails has created nothing") {
  const std::string path = std::filesystem::temp_directory_path() / ("rouse-faults-" + std::to_string(getpid()));
  for_each_fault([&](FaultPlan plan) {
    Runtime runtime({.workers = 1});
    bool was_opened = false;
    const bool met_fault = call_with_faults(plan, [&] {
      const File file = *runtime.block_on(File::open(path, {.create_new = true}));
      was_opened = true;
      std::array<char, 8> buffer{};
      runtime.block_on(file.write_at("text", 0)).value();
      runtime.block_on(file.sync()).value();
      return *runtime.block_on(file.read_at(buffer, 0)) == 4 && *runtime.block_on(file.size()) == 4;
    });
    CHECK(std::filesystem::remove(path) == was_opened);
    return met_fault;
  });
}

TEST_CASE("faults in a file as a stream, in sendfile and in rouse::fs") {
  const ScratchFolder folder;
  check_under_faults([&](Witness&) -> Task<bool> {
    const std::string path = folder / "data";
    (co_await fs::replace(path, "one ")).value();
    const OpenOptions appending{.append = true};
    File file = *co_await File::open(path, appending);
    (co_await rouse::write_all(file, "two ")).value();
    (co_await file.write_all("three")).value();
    (co_await file.seek(8)).value();
    std::array<char, 8> buffer{};
    const std::size_t count = *co_await file.read(buffer);
    const std::size_t at_end = *co_await read_some(file, buffer);
    const auto ends = *UnixStream::pair();
    const std::uint64_t sent = *co_await file.send_to(ends.first);
    const std::vector<std::string> names = *co_await fs::list(folder / "");
    const std::string text = *co_await fs::read(path);
    co_return count == 5 && at_end == 0 && sent == 13 && names.size() == 1 && text == "one two three";
  });
}

TEST_CASE("faults in the calls of a file that go to a ring") {
  const ScratchFolder folder;
  const File file = *block_on(File::open(folder / "data", {.create = true, .direct = true}));
  alignas(4096) std::array<char, 4096> block{};
  check_under_faults([&](Witness&) -> Task<bool> {
    (co_await file.write_at(block, 0)).value();
    co_return *co_await file.read_at(block, 0) == block.size();
  });
}

TEST_CASE("faults in a StreamBuf whose fiber is cancelled with output left") {
  check_under_faults([](Witness&) -> Task<bool> {
    auto ends = *UnixStream::pair();
    const auto write = [&] {
      StreamBuf buffer(ends.first);
      buffer.sputc('x');
      try {
        wait(sleep(1h));
      } catch (const Cancelled&) {
        return false;
      }
      return true;
    };
    const Result<bool> has_slept = co_await timeout(1us, fiber(write));
    co_return !*has_slept;
  });
}

}  // namespace
}  // namespace rouse::test
