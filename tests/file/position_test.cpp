// A file as a stream.
#include <sys/stat.h>
#include <sys/wait.h>

#include <vector>

#include "file/support.hpp"
#include "support/executors.hpp"

namespace rouse::test {
namespace {

static_assert(Readable<File> && Writable<File>);

/// A file whose next read has to wait, at any position. Unlike eviction, this works on every file system.
struct HeldFile {
  /// `/proc` refuses `RWF_NOWAIT`, so each read goes to the blocking pool.
  File file = *block_on(File::open("/proc/version"));
  std::string text = load("/proc/version");
};

/// Takes the one thread of a runtime's blocking pool, so that the calls after it stay queued.
class BusyPool {
 public:
  explicit BusyPool(Runtime& runtime) : task_(runtime.spawn(spawn_blocking([this] { block_on(freed_.wait()); }))) {
    eventually([&] { return runtime.metrics().blocking.running == 1; });
  }
  void free() {
    freed_.set();
    block_on(task_);
  }

 private:
  Event freed_;
  JoinHandle<> task_;
};

}  // namespace

TEST_CASE("reads, writes and seeks share one position") {
  const ScratchFolder folder;
  on_each_backend([&](Runtime& runtime) {
    File file = new_file(folder / "data");
    const File copy = file;
    REQUIRE(runtime.block_on(file.write_all("one ")));
    REQUIRE(runtime.block_on(rouse::write_all(file, "two ")));
    CHECK(*runtime.block_on(copy.write("three")) == 5);
    CHECK(*runtime.block_on(file.position()) == 13);
    CHECK(*runtime.block_on(file.seek(-9, SeekFrom::end)) == 4);
    evict(file);
    std::string word(3, '.');
    REQUIRE(runtime.block_on(read_exact(file, word)));
    CHECK(word == "two");
    REQUIRE(runtime.block_on(rouse::write_all(file, "-")));
    CHECK(runtime.block_on(read_rest(copy)) == "three");
    CHECK(load(folder / "data") == "one two-three");
    CHECK(runtime.block_on(file.seek(-100, SeekFrom::current)).error() == std::errc::invalid_argument);
    CHECK_MISUSE(static_cast<void>(runtime.block_on(file.read({}))), "empty buffer");
  });
}

TEST_CASE("copy and the buffered streams work on files, under every executor") {
  const ScratchFolder folder;
  const std::string text = numbered_text(700'000);
  save(folder / "from", text + "\nlast\n");
  on_each_executor([&](Executor& executor) {
    File from = *block_on(File::open(folder / "from"));
    File to = new_file(folder / "to");
    evict(from);
    executor.start([&]() -> Task<> {
      CHECK(*co_await copy(from, to) == text.size() + 6);
      (co_await to.seek(0)).value();
      BufferedReader reader(to, 1'000'000);
      const std::string first = *co_await reader.read_line();
      CHECK((first == text));
      CHECK(*co_await reader.read_line() == "last");
    });
    executor.join();
  });
}

TEST_CASE("tasks that append to one file keep their records whole") {
  const ScratchFolder folder;
  on_each_backend([&](Runtime& runtime) {
    save(folder / "log", "start\n");
    const File log = *block_on(File::open(folder / "log", {.append = true}));
    CHECK_MISUSE(static_cast<void>(runtime.block_on(log.write_at("x", 0))), "use write_all()");
    const auto append = [](File own, char letter) -> Task<> {
      const std::string record = std::string(5, letter) + '\n';
      for (int i = 0; i < 25; ++i) {
        (co_await own.write_all(record)).value();
        (co_await rouse::write_all(own, record)).value();
      }
      (co_await flush(own)).value();
    };
    std::vector<JoinHandle<>> tasks;
    for (const char letter : {'a', 'b', 'c', 'd'}) tasks.push_back(runtime.spawn(append(log, letter)));
    for (JoinHandle<>& task : tasks) block_on(task);
    const std::string text = load(folder / "log");
    REQUIRE(text.size() == 6 * 201);
    CHECK(text.starts_with("start\n"));
    for (std::size_t at = 6; at < text.size(); at += 6) CHECK(text.substr(at, 6) == std::string(5, text[at]) + '\n');
  });
}

TEST_CASE("a read that is cancelled loses no byte, and does not move the position") {
  for (const bool asks_position : {false, true}) {
    Runtime runtime({.workers = 1, .max_blocking_threads = 1});
    const HeldFile held;
    BusyPool pool(runtime);
    runtime.block_on([&]() -> Task<> {
      std::string buffer(10, '.');
      Poller poller;
      auto unpolled = held.file.read(buffer);
      CHECK(poller.cancel(unpolled));
      auto waiting = held.file.read(buffer);
      CHECK(poller.poll(waiting).is_pending());
      CHECK(poller.cancel(waiting));
      CHECK(poller.clones() == 0);
      co_return;
    });
    pool.free();
    std::string first(3, '.');
    CHECK(*runtime.block_on(held.file.read(first)) == 3);
    if (asks_position) CHECK(*runtime.block_on(held.file.position()) == 3);
    CHECK(first + runtime.block_on(read_rest(held.file, 4)) == held.text);
  }
}

TEST_CASE("a write gives up what a cancelled read has read ahead") {
  const ScratchFolder folder;
  on_each_backend([&](Runtime& runtime) {
    for (const bool has_offset : {false, true}) {
      const File file = new_file(folder / "data");
      REQUIRE(block_on(file.write_at("0123456789", 0)));
      evict(file);
      // The read is ready at once only on tmpfs, or if the disk is quicker than the kernel's second look.
      const std::size_t position = runtime.block_on([&]() -> Task<std::size_t> {
        std::string buffer(4, '.');
        auto reading = file.read(buffer);
        Poll<Result<std::size_t>> answer = Poller().poll(reading);
        co_return answer.is_ready() ? *answer.take() : 0;
      });
      REQUIRE(runtime.block_on(has_offset ? file.write_at("x", position) : file.write_all("x")));
      const std::string expected = std::string("0123456789").replace(position, 1, "x");
      CHECK(load(folder / "data") == expected);
      CHECK(runtime.block_on(read_rest(file)) == expected.substr(has_offset ? position : position + 1));
    }
  });
}

TEST_CASE("a write that is cancelled while it is queued writes nothing") {
  const ScratchFolder folder;
  Runtime runtime({.workers = 1, .max_blocking_threads = 1});
  const File file = new_file(folder / "data");
  BusyPool pool(runtime);
  CHECK(runtime.block_on(timeout(1ms, file.write_all("text"))).error() == Errc::elapsed);
  pool.free();
  CHECK(*runtime.block_on(file.size()) == 0);
}

TEST_CASE("a pipe is no stream as a File, and neither is a direct file") {
  const ScratchFolder folder;
  REQUIRE(mkfifo((folder / "fifo").c_str(), 0600) == 0);
  File fifo = *block_on(File::open(folder / "fifo", {.write = true}));
  std::string buffer(4096, '.');
  CHECK(block_on(fifo.read(buffer)).error() == Errc::not_seekable);
  CHECK(block_on(fifo.write_all("x")).error() == Errc::not_seekable);
  CHECK(block_on(rouse::write_all(fifo, "x")).error() == Errc::not_seekable);
  CHECK(block_on(fifo.seek(0)).error() == Errc::not_seekable);
  File direct = *block_on(File::open(folder / "data", {.create = true, .direct = true}));
  CHECK_MISUSE(static_cast<void>(block_on(direct.read(buffer))), "use read_at()");
  CHECK_MISUSE(static_cast<void>(block_on(rouse::write_all(direct, buffer))), "use read_at()");
}

TEST_CASE("reads that are cancelled just as they end lose no byte") {
  on_each_backend([](Runtime& runtime) {
    const HeldFile held;
    const std::string text = runtime.block_on([&]() -> Task<std::string> {
      std::string received;
      for (std::string byte = ".";;) {
        auto reading = held.file.read(byte);
        Poll<Result<std::size_t>> answer = Poller().poll(reading);
        if (answer.is_pending()) continue;
        if (*answer.take() == 0) co_return received;
        received += byte;
      }
    });
    CHECK(text == held.text);
  });
}

TEST_CASE("a cancelled read that is still queued does not keep the descriptor open") {
  Runtime runtime({.workers = 1, .max_blocking_threads = 1});
  HeldFile held;
  const int fd = held.file.native_handle();
  BusyPool pool(runtime);
  std::string buffer(10, '.');
  CHECK(runtime.block_on(timeout(1ms, held.file.read(buffer))).error() == Errc::elapsed);
  held.file = {};
  CHECK(fcntl(fd, F_GETFD) == -1);
  pool.free();
}

TEST_CASE("the child of a fork() is told of a read that will never end there") {
  const ChildResult child = run_in_child([] {
    Runtime runtime({.workers = 1, .max_blocking_threads = 1});
    const HeldFile held;
    BusyPool pool(runtime);
    std::string buffer(10, '.');
    CHECK(runtime.block_on(timeout(1ms, held.file.read(buffer))).error() == Errc::elapsed);
    if (fork() == 0) {
      try {
        static_cast<void>(block_on(held.file.read(buffer)));
      } catch (const UsageError&) {
        _exit(0);
      }
      _exit(1);
    }
    int status = -1;
    ::wait(&status);
    CHECK(status == 0);
    pool.free();
  });
  CHECK_MESSAGE(child.succeeded(), child.output);
}

TEST_CASE("the error of a write in the background is given once, and is never dropped") {
  Unhandled unhandled;
  Runtime runtime({.workers = 1, .on_unhandled_exception = unhandled.handler()});
  runtime.block_on([]() -> Task<> {
    const OpenOptions writing{.write = true};
    File full = *co_await File::open("/dev/full", writing);
    (co_await rouse::write_all(full, "x")).value();
    CHECK((co_await full.size()).has_value());
    CHECK((co_await flush(full)).error() == std::errc::no_space_on_device);
    CHECK((co_await flush(full)).has_value());
    (co_await rouse::write_all(full, "x")).value();
    CHECK((co_await rouse::write_all(full, "x")).error() == std::errc::no_space_on_device);
    (co_await rouse::write_all(full, "x")).value();
  });
  REQUIRE(unhandled.messages().size() == 1);
  CHECK(unhandled.messages()[0].find("without a flush, and its last write had failed: No space") != std::string::npos);
}

TEST_CASE("a file that is destroyed without a flush waits for its write") {
  const ScratchFolder folder;
  Runtime runtime({.workers = 1, .max_blocking_threads = 1});
  BusyPool pool(runtime);
  JoinHandle<std::string> task = runtime.spawn([&, file = new_file(folder / "data")]() mutable -> Task<std::string> {
    (co_await rouse::write_all(file, "kept")).value();
    file = {};
    co_return load(folder / "data");
  });
  eventually([&] { return runtime.metrics().blocked_in_place == 1; });
  pool.free();
  CHECK(block_on(task) == "kept");
}

}  // namespace rouse::test
