// A file as a stream.
#include <sys/stat.h>

#include <algorithm>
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

TEST_CASE("a write after a cancelled read goes where the reader had got to") {
  const ScratchFolder folder;
  on_each_backend([&](Runtime& runtime) {
    File file = new_file(folder / "data");
    REQUIRE(block_on(file.write_at("0123456789", 0)));
    evict(file);
    const std::size_t read = runtime.block_on([&]() -> Task<std::size_t> {
      std::string buffer(4, '.');
      auto reading = file.read(buffer);
      Poll<Result<std::size_t>> answer = Poller().poll(reading);
      co_return answer.is_ready() ? *answer.take() : 0;
    });
    REQUIRE(runtime.block_on(file.write_all("x")));
    CHECK(load(folder / "data") == std::string("0123456789").replace(read, 1, "x"));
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

TEST_CASE("a FIFO is read while it is written, and a read that waits does not hold up shutdown") {
  const ScratchFolder folder;
  REQUIRE(mkfifo((folder / "fifo").c_str(), 0600) == 0);
  File fifo = *block_on(File::open(folder / "fifo", {.write = true}));
  const std::string text = numbered_text(300'000);
  std::string received(text.size(), '.');
  {
    Runtime runtime({.workers = 1});
    const auto [read, written] = runtime.block_on(join(read_exact(fifo, received), rouse::write_all(fifo, text)));
    CHECK((read && written && received == text));
    CHECK(runtime.block_on(fifo.seek(0)).error() == Errc::not_seekable);
    CHECK(runtime.block_on(timeout(1ms, fifo.read(received))).error() == Errc::elapsed);
  }
  REQUIRE(block_on(fifo.write_all("late")));
  CHECK(received.substr(0, *block_on(fifo.read(received))) == "late");
}

TEST_CASE("a write to a pipe without a reader raises no SIGPIPE") {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  close(ends[0]);
  CHECK(block_on(File::adopt(ends[1])->write_all("x")).error() == std::errc::broken_pipe);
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
