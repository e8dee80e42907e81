#include <pty.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>

#include <climits>
#include <cstdlib>

#include "process/fixtures.hpp"

namespace rouse::test {
namespace {

/// Calls `open_stream` while the descriptor `number` is a duplicate of `fd`, or is closed if `fd` is -1.
template <class Stream>
Stream stream_on(int fd, int number, Stream (*open_stream)()) {
  const OwnedFd saved(fcntl(number, F_DUPFD_CLOEXEC, 3));
  fd < 0 ? close(number) : dup2(fd, number);
  Stream stream = open_stream();
  dup2(saved.get(), number);
  return stream;
}

StandardInput input_on(int fd) { return stream_on(fd, STDIN_FILENO, standard_input); }
StandardOutput output_on(int fd) { return stream_on(fd, STDOUT_FILENO, standard_output); }
StandardOutput error_on(int fd) { return stream_on(fd, STDERR_FILENO, standard_error); }

enum class LinkKind { pipe, locked_pipe, socket, to_terminal, from_terminal };

/// Two descriptors, of which one reads what the other writes. A locked pipe cannot be opened again through /proc, as
/// if it were another user's. Neither can the master side of a terminal.
struct Link {
  explicit Link(LinkKind link_kind) : kind(link_kind) {
    std::array<int, 2> ends{};
    if (kind == LinkKind::socket) {
      REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
    } else if (is_terminal()) {
      termios raw{};
      cfmakeraw(&raw);
      REQUIRE(openpty(ends.data(), &ends[1], nullptr, &raw, nullptr) == 0);
      if (kind == LinkKind::from_terminal) std::swap(ends[0], ends[1]);
    } else {
      REQUIRE(pipe2(ends.data(), O_CLOEXEC) == 0);
    }
    reader = OwnedFd(ends[0]);
    writer = OwnedFd(ends[1]);
  }

  bool is_terminal() const { return kind == LinkKind::to_terminal || kind == LinkKind::from_terminal; }

  template <class Stream>
  Stream open(Stream (*open_on)(int), const OwnedFd& end) const {
    if (kind != LinkKind::locked_pipe) return open_on(end.get());
    fchmod(end.get(), 0);
    const WithoutRootsAccess as_a_user;
    return open_on(end.get());
  }
  StandardInput input() const { return open(input_on, reader); }
  StandardOutput output() const { return open(output_on, writer); }

  LinkKind kind;
  OwnedFd reader{-1};
  OwnedFd writer{-1};
};

void on_each_link(const std::function<void(Link&)>& test) {
  using enum LinkKind;
  for (const LinkKind kind : {pipe, locked_pipe, socket, to_terminal, from_terminal}) {
    CAPTURE(kind);
    Link link(kind);
    test(link);
  }
}

/// Writes until a write has to wait, and gives how many bytes were taken.
Task<std::size_t> write_until_full(const StandardOutput& output, const std::string& text) {
  for (std::size_t written = 0;;) {
    auto write = output.write(std::string_view(text).substr(written));
    co_await yield_now();  // With a fresh budget, only a full stream makes the write wait.
    Poll<Result<std::size_t>> answer =
        co_await poll_fn([&](Context& cx) { return Poll<Poll<Result<std::size_t>>>(write.poll(cx)); });
    if (answer.is_pending()) co_return written;
    written += *answer.take();
  }
}

TEST_CASE("standard streams carry more than a pipe, a socket or a terminal holds, and never set O_NONBLOCK") {
  const std::string text = varied_text(300'000);
  on_each_link([&](Link& link) {
    // A write to the master side of a terminal is a blocking call that may wait for the reader, which the two tasks of
    // a `Runtime` survive, but one thread does not.
    const auto read = [&]() -> Task<> {
      StandardInput input = link.input();
      const std::string received = co_await read_text(input, text.size());
      CHECK((received == text && is_blocking(link.reader.get())));
    };
    const auto write = [&]() -> Task<> {
      const StandardOutput output = link.output();
      (co_await output.write_all(text)).value();
      CHECK(is_blocking(link.writer.get()));
    };
    Runtime runtime({.workers = 1});
    auto reading = runtime.spawn(fiber([&] { run_step_by_step(read); }));
    runtime.block_on(write);
    block_on(reading);
    if (link.kind != LinkKind::from_terminal) LocalRuntime().block_on(join(read(), write()));
  });
}

TEST_CASE("a cancelled read takes nothing from the next reader, even once it has been woken") {
  on_each_link([](Link& link) {
    Runtime runtime({.workers = 1});
    std::array<char, 4> buffer{};
    CHECK(runtime.block_on(timeout(1ms, link.input().read(buffer))).error() == Errc::elapsed);
    {
      Poller poller;
      auto read = link.input().read(buffer);
      runtime.block_on([&]() -> Task<> {
        CHECK(poller.poll(read).is_pending());
        co_return;
      });
      CHECK(Description(read).entries == Strings{"standard input"});
      CHECK(is_blocking(link.reader.get()));
      REQUIRE(::write(link.writer.get(), "1234-abcd", 9) == 9);
      eventually([&] { return poller.wakes() > 0; });
    }
    CHECK(runtime.block_on(link.input().read_exact(buffer)).has_value());
    CHECK(std::string_view(buffer.data(), 4) == "1234");
    CHECK((::read(link.reader.get(), buffer.data(), 1) == 1 && buffer[0] == '-'));
  });
}

TEST_CASE("of two waiting reads one gets the byte, and the other does not hold up shutdown") {
  on_each_link([](Link& link) {
    std::array<char, 1> first{};
    std::array<char, 1> second{};
    Runtime runtime({.workers = 2});
    const std::array reads{runtime.spawn(link.input().read(first)), runtime.spawn(link.input().read(second))};
    REQUIRE(::write(link.writer.get(), "x", 1) == 1);
    eventually([&] { return reads[0].is_finished() || reads[1].is_finished(); });
    CHECK(first[0] + second[0] == 'x');
  });
}

TEST_CASE("a write that has to wait can be cancelled, and has then written nothing") {
  const std::string text = varied_text(2'000'000);
  on_each_link([&](Link& link) {
    if (link.kind == LinkKind::from_terminal) return;
    Runtime runtime({.workers = 1});
    const StandardOutput output = link.output();
    const std::size_t written = runtime.block_on(write_until_full(output, text));
    StandardInput input = link.input();
    CHECK((runtime.block_on(read_text(input, written)) == text.substr(0, written)));
    CHECK(runtime.block_on(output.write_all("!")).has_value());
    CHECK(runtime.block_on(read_text(input, 1)) == "!");
    if (link.kind == LinkKind::locked_pipe) CHECK(*runtime.block_on(output.write(text)) == PIPE_BUF);
  });
}

TEST_CASE("the other side's closing ends the input, and fails a write without SIGPIPE") {
  on_each_link([](Link& link) {
    if (link.is_terminal()) return;
    Runtime runtime({.workers = 1});
    StandardInput input = link.input();
    auto reading = runtime.spawn(read_text(input));
    REQUIRE(::write(link.writer.get(), "last", 4) == 4);
    link.writer = OwnedFd(-1);
    CHECK(block_on(reading) == "last");

    Link broken(link.kind);
    const StandardOutput early = broken.output();
    broken.reader = OwnedFd(-1);
    CHECK(runtime.block_on(early.write_all("x")).error() == std::errc::broken_pipe);
    CHECK(runtime.block_on(broken.output().write_all("x")).error() == std::errc::broken_pipe);
  });
}

TEST_CASE("a terminal gives lines, and Ctrl-D ends the input once") {
  int master = -1;
  int slave = -1;
  REQUIRE(openpty(&master, &slave, nullptr, nullptr, nullptr) == 0);
  const std::array owned{OwnedFd(master), OwnedFd(slave)};
  StandardInput input = input_on(slave);
  Runtime runtime({.workers = 1});
  auto reading = runtime.spawn(read_text(input));
  REQUIRE(::write(master, "one\n\4two\n", 9) == 9);
  CHECK(block_on(reading) == "one\n");
  CHECK(runtime.block_on(read_text(input, 4)) == "two\n");
}

TEST_CASE("a read of a terminal that collides with another read still gets the byte that is left") {
  const Link link(LinkKind::from_terminal);
  const StandardInput input = link.input();
  Runtime runtime({.workers = 1});
  for (int round = 0; round < scaled(2000); ++round) {
    std::array<char, 1> ours{};
    char theirs = 0;
    auto reading = runtime.spawn(input.read(ours));
    // This thread's read holds the terminal's lock as the bytes arrive, and races with the worker to wake up.
    REQUIRE((::write(link.writer.get(), "xy", 2) == 2 && ::read(link.reader.get(), &theirs, 1) == 1));
    REQUIRE((block_on(reading).has_value() && ours[0] + theirs == 'x' + 'y'));
  }
}

TEST_CASE("a file is read and written at the offset that the shell shares") {
  const ScratchFolder folder;
  const std::string path = make_file(folder / "file", "skipped|read|left");
  Runtime runtime({.workers = 1});

  const OwnedFd from(open(path.c_str(), O_RDONLY));
  lseek(from.get(), 8, SEEK_SET);
  StandardInput input = input_on(from.get());
  CHECK(runtime.block_on(read_text(input, 4)) == "read");
  CHECK(lseek(from.get(), 0, SEEK_CUR) == 12);
  CHECK(LocalRuntime().block_on(read_text(input = input_on(from.get()))) == "|left");

  // As after `>file 2>&1`, and then after `>>file`.
  const OwnedFd to(open(path.c_str(), O_WRONLY | O_TRUNC));
  const OwnedFd appending(open(path.c_str(), O_WRONLY | O_APPEND));
  StandardOutput output = output_on(to.get());
  StandardOutput error = error_on(to.get());
  REQUIRE(::write(to.get(), "1", 1) == 1);
  runtime.block_on(write_all(output, "2")).value();
  runtime.block_on(write_all(error, "3")).value();
  runtime.block_on(shutdown_write(output)).value();
  runtime.block_on(output.write_all("4")).value();
  REQUIRE(::write(to.get(), "5", 1) == 1);
  runtime.block_on(output_on(appending.get()).write_all("6")).value();
  CHECK(*runtime.block_on(fs::read(path)) == "123456");
  CHECK((is_blocking(from.get()) && is_blocking(to.get())));
}

TEST_CASE("/dev/null is empty and takes everything, and a full device says so") {
  Runtime runtime({.workers = 1});
  const OwnedFd null(open("/dev/null", O_RDWR));
  const OwnedFd full(open("/dev/full", O_WRONLY));
  StandardInput input = input_on(null.get());
  StandardOutput output = output_on(null.get());
  CHECK(*runtime.block_on(copy(input, output)) == 0);
  CHECK(*runtime.block_on(output.write("gone")) == 4);
  CHECK(runtime.block_on(output_on(full.get()).write_all("x")).error() == std::errc::no_space_on_device);

  // A stream that never has to wait still yields, and so can be timed out.
  const OwnedFd zero(open("/dev/zero", O_RDONLY));
  input = input_on(zero.get());
  CHECK(runtime.block_on(timeout(1ms, copy(input, output))).error() == Errc::elapsed);
}

TEST_CASE("a standard stream that is closed, or open the wrong way, fails each call") {
  Runtime runtime({.workers = 1});
  std::array<char, 4> buffer{};
  const Link link(LinkKind::pipe);
  for (const int fd : {-1, link.writer.get()}) {
    CHECK(runtime.block_on(input_on(fd).read(buffer)).error() == std::errc::bad_file_descriptor);
  }
  for (const int fd : {-1, link.reader.get()}) {
    CHECK(runtime.block_on(output_on(fd).write_all("x")).error() == std::errc::bad_file_descriptor);
  }

  const ChildResult result = run_in_child([] {
    close(STDOUT_FILENO);
    const auto sockets = *UnixStream::pair();
    CHECK(sockets.first.native_handle() == STDOUT_FILENO);
    CHECK(LocalRuntime().block_on(standard_output().write_all("x")).error() == std::errc::bad_file_descriptor);
  });
  CHECK_MESSAGE(result.succeeded(), result.output);
}

TEST_CASE("misuse of a standard stream throws, and a stream leaves no descriptor open") {
  const auto before = count_open_fds();
  {
    StandardInput input = standard_input();
    CHECK_MISUSE(LocalRuntime().block_on(input.read({})).value(), "empty buffer");
    const StandardInput moved = std::move(input);
    CHECK_MISUSE(static_cast<void>(input.read({})), "moved from");
    CHECK_MISUSE(simulate({}, [&] { return moved.read({}); }).value(), "standard input is real I/O");
  }
  CHECK(count_open_fds() == before);

  const Link link(LinkKind::pipe);
  Runtime runtime({.workers = 1});
  std::array<char, 4> buffer{};
  const auto wait_in_vain = [&] { CHECK(!runtime.block_on(timeout(1ms, link.input().read(buffer)))); };
  wait_in_vain();
  const auto with_reactor = count_open_fds();
  wait_in_vain();
  CHECK(count_open_fds() == with_reactor);
}

TEST_CASE("exit() does not wait for a read, and loses no output") {
  const ChildResult result = run_in_child([] {
    std::array<int, 2> ends{};
    CHECK((pipe(ends.data()) == 0 && dup2(ends[0], STDIN_FILENO) == 0));
    static std::array<char, 4> buffer;
    static Runtime runtime({.workers = 1});
    runtime.spawn(standard_input().read(buffer));
    runtime.block_on([]() -> Task<> {
      StandardOutput output = standard_output();
      const std::string text = varied_text(500'000);
      (co_await write_all(output, text)).value();
      (co_await standard_error().write_all("end")).value();
    });
  });
  CHECK(result.succeeded());
  CHECK((result.output == varied_text(500'000) + "end"));
}

}  // namespace
}  // namespace rouse::test
