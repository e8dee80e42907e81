// Opening and adopting files of each kind.
#include <sys/stat.h>
#include <sys/syscall.h>
#include <termios.h>

#include <array>
#include <fstream>

#include "file/support.hpp"

namespace rouse::test {
namespace {

/// Returns the side of a new pseudo-terminal that a terminal emulator holds, and the path of the other side.
std::pair<detail::OwnedFd, std::string> open_terminal() {
  detail::OwnedFd emulator(posix_openpt(O_RDWR | O_NOCTTY));
  std::array<char, 64> path{};
  REQUIRE((unlockpt(emulator.get()) == 0 && ptsname_r(emulator.get(), path.data(), path.size()) == 0));
  return {std::move(emulator), path.data()};
}

}  // namespace

TEST_CASE("the options say whether a file is created or truncated") {
  const ScratchFolder folder;
  const std::string path = folder / "data";
  CHECK(block_on(File::open(path)).error() == std::errc::no_such_file_or_directory);
  CHECK(block_on(File::open(path + '\0', {.create = true})).error() == std::errc::invalid_argument);
  const File file = *block_on(File::open(path, {.create_new = true}));
  CHECK(block_on(File::open(path, {.create_new = true})).error() == std::errc::file_exists);
  CHECK(fcntl(file.native_handle(), F_GETFD) == FD_CLOEXEC);
  std::array<char, 1> buffer{};
  Runtime runtime({.workers = 1});
  CHECK(runtime.block_on(AsyncFd(file.native_handle()).read(buffer)).error() == Errc::not_pollable);
  REQUIRE(block_on(file.write_all("text")));
  CHECK(*block_on(block_on(File::open(path, {.truncate = true}))->size()) == 0);
  CHECK_MISUSE(static_cast<void>(block_on(File().sync())), "this File is empty");
}

TEST_CASE("an adopted descriptor keeps its position, and closes with the last copy") {
  CHECK(File::adopt(-1).error() == std::errc::bad_file_descriptor);
  const ScratchFolder folder;
  save(folder / "data", "first second");
  on_each_backend([&](Runtime& runtime) {
    const int fd = open((folder / "data").c_str(), O_RDONLY);
    REQUIRE(lseek(fd, 6, SEEK_SET) == 6);
    File file = *File::adopt(fd);
    File copy = file;
    file = {};
    CHECK(runtime.block_on(read_rest(copy)) == "second");
    CHECK(lseek(fd, 0, SEEK_CUR) == 12);
    copy = {};
    CHECK(fcntl(fd, F_GETFD) == -1);
  });
}

TEST_CASE("a directory can be opened and synced, but not read") {
  const ScratchFolder folder;
  const File directory = *block_on(File::open(folder / "."));
  CHECK(block_on(directory.sync()).has_value());
  std::array<char, 1> buffer{};
  CHECK(block_on(directory.read_at(buffer, 0)).error() == std::errc::is_a_directory);
  CHECK(block_on(File::open(folder / ".", {.write = true})).error() == std::errc::is_a_directory);
}

// Under qemu-user, /proc shows the host's numbers for system calls.
TEST_CASE("opening a FIFO that has no writer can be given up, and reading a FIFO says what to use" *
          doctest::skip(under_qemu)) {
  const ScratchFolder folder;
  const std::string path = folder / "fifo";
  REQUIRE(mkfifo(path.c_str(), 0600) == 0);
  auto opening = File::open(path);
  Poller poller;
  REQUIRE(poller.poll(opening).is_pending());
  eventually([] {  // waits until a thread is blocked in open(2)
    return std::ranges::any_of(std::filesystem::directory_iterator("/proc/self/task"), [](const auto& thread) {
      long call = -1;
      std::ifstream(thread.path() / "syscall") >> call;
      return call == SYS_openat;
    });
  });
  CHECK(poller.cancel(opening));

  const File fifo = *block_on(File::open(path, {.write = true}));  // this also unblocks the first open
  std::array<char, 1> buffer{};
  const std::error_code error = block_on(fifo.read_at(buffer, 0)).error();
  CHECK(error == std::errc::invalid_seek);
  CHECK(error.message().find("AsyncFd") != std::string::npos);
}

TEST_CASE("a terminal that is opened as a file does not become the controlling terminal") {
  const ChildResult child = run_in_child([] {
    REQUIRE(setsid() > 0);  // like a daemon, the child leads a session that has no terminal
    const auto [emulator, path] = open_terminal();
    const File terminal = *block_on(File::open(path, {.write = true}));
    CHECK(tcgetsid(terminal.native_handle()) == -1);
  });
  CHECK_MESSAGE(child.succeeded(), child.output);
}

}  // namespace rouse::test
