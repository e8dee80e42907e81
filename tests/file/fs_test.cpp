// The calls of rouse::fs.
#include <sys/stat.h>

#include <filesystem>
#include <thread>
#include <vector>

#include "file/support.hpp"

namespace rouse::test {

using Names = std::vector<std::string>;

TEST_CASE("whole files are written, read, renamed and removed") {
  const ScratchFolder folder;
  const std::string text = numbered_text(100'000) + std::string("\r\n\0", 3);
  on_each_backend([&](Runtime& runtime) {
    REQUIRE(runtime.block_on(fs::write(folder / "a", text + "longer")));
    REQUIRE(runtime.block_on(fs::write(folder / "a", text)));
    REQUIRE(runtime.block_on(fs::rename(folder / "a", folder / "b")));
    CHECK(runtime.block_on(fs::read(folder / "a")).error() == std::errc::no_such_file_or_directory);
    CHECK((*runtime.block_on(fs::read(folder / "b")) == text));
    REQUIRE(runtime.block_on(fs::write(folder / "b", "")));
    CHECK(runtime.block_on(fs::read(folder / "b"))->empty());
    REQUIRE(runtime.block_on(fs::remove(folder / "b")));
    CHECK(runtime.block_on(fs::remove(folder / "b")).error() == std::errc::no_such_file_or_directory);
  });
}

TEST_CASE("a file is read to its end whatever size it claims, but not past the limit") {
  const ScratchFolder folder;
  CHECK(*block_on(fs::read("/proc/version")) == load("/proc/version"));
  save(folder / "data", "12345");
  CHECK(*block_on(fs::read(folder / "data", 5)) == "12345");
  CHECK(block_on(fs::read(folder / "data", 4)).error() == Errc::too_long);
  CHECK(block_on(fs::read("/dev/zero", 100'000)).error() == Errc::too_long);
  std::filesystem::resize_file(folder / "data", std::uint64_t{1} << 40);
  CHECK(block_on(fs::read(folder / "data", 100'000)).error() == Errc::too_long);
  CHECK(block_on(fs::read(folder / "")).error() == std::errc::is_a_directory);

  REQUIRE(mkfifo((folder / "fifo").c_str(), 0600) == 0);
  const std::string text = numbered_text(200'000);
  const auto [read, written] = block_on(join(fs::read(folder / "fifo"), fs::write(folder / "fifo", text)));
  CHECK((written && *read == text));
}

TEST_CASE("a write to a FIFO whose reader leaves raises no SIGPIPE") {
  const ScratchFolder folder;
  REQUIRE(mkfifo((folder / "fifo").c_str(), 0600) == 0);
  const std::string text(1'000'000, 'x');
  const auto [read, written] = block_on(join(fs::read(folder / "fifo", 10), fs::write(folder / "fifo", text)));
  CHECK(read.error() == Errc::too_long);
  CHECK(written.error() == std::errc::broken_pipe);
}

TEST_CASE("a read of an endless file stops once it is cancelled") {
  Runtime runtime({.workers = 1});
  JoinHandle<Result<std::string>> reading = runtime.spawn(fs::read("/dev/zero"));
  eventually([&] { return runtime.metrics().blocking.running == 1; });
  reading.cancel();
  CHECK_THROWS_AS(static_cast<void>(block_on(reading)), Cancelled);
  eventually([&] { return runtime.metrics().blocking.running == 0; });
}

TEST_CASE("directories are created, listed, described and removed") {
  const ScratchFolder folder;
  REQUIRE(block_on(fs::create_directories(folder / "top/b/deep/")));
  CHECK(block_on(fs::create_directories(folder / "top/b")));
  save(folder / "top/c", "123");
  save(folder / "top/.a", "");
  CHECK(block_on(fs::create_directories(folder / "top/c/d")).error() == std::errc::not_a_directory);
  CHECK(*block_on(fs::list(folder / "top")) == Names{".a", "b", "c"});
  CHECK(block_on(fs::list(folder / "top/c")).error() == std::errc::not_a_directory);

  const std::array<timespec, 2> times{{{0, 0}, {1000, 5000}}};
  REQUIRE(utimensat(AT_FDCWD, (folder / "top/c").c_str(), times.data(), 0) == 0);
  REQUIRE(chmod((folder / "top/c").c_str(), 0640) == 0);
  const fs::Status file = *block_on(fs::status(folder / "top/c"));
  CHECK((file.is_file && !file.is_directory && file.size == 3 && file.permissions == 0640));
  CHECK(file.modified.time_since_epoch() == 1000s + 5us);
  CHECK(block_on(fs::status(folder / "top"))->is_directory);
  CHECK(block_on(fs::status(folder / "none")).error() == std::errc::no_such_file_or_directory);

  CHECK(block_on(fs::remove(folder / "top")).error() == std::errc::directory_not_empty);
  CHECK(block_on(fs::remove_all(folder / "top" + '\0')).error() == std::errc::invalid_argument);
  CHECK(block_on(fs::remove(folder / "top/b/deep")));
  CHECK(block_on(fs::remove_all(folder / "top")));
  CHECK(block_on(fs::list(folder / ""))->empty());
}

TEST_CASE("replace keeps the permissions, follows a link, and replaces only regular files") {
  const ScratchFolder folder;
  const std::string longest_name(255, 'n');
  std::filesystem::create_symlink(longest_name, folder / "link");
  REQUIRE(block_on(fs::replace(folder / "link", "first")));
  REQUIRE(chmod((folder / "link").c_str(), 02750) == 0);
  REQUIRE(block_on(fs::replace(folder / "link", "second")));
  CHECK(load(folder / longest_name) == "second");
  CHECK(block_on(fs::status(folder / longest_name))->permissions == 02750);

  REQUIRE(mkfifo((folder / "fifo").c_str(), 0600) == 0);
  CHECK(block_on(fs::replace(folder / "fifo", "x")).error() == std::errc::not_supported);
  CHECK(block_on(fs::replace(folder / "", "x")).error() == std::errc::is_a_directory);
  CHECK(block_on(fs::replace(folder / "none/data", "x")).error() == std::errc::no_such_file_or_directory);
  CHECK(block_on(fs::replace("", "x")).error() == std::errc::no_such_file_or_directory);
  CHECK(*block_on(fs::list(folder / "")) == Names{"fifo", "link", longest_name});
}

TEST_CASE("a reader sees the whole of one version while several tasks replace a file") {
  const ScratchFolder folder;
  const std::string path = folder / "data";
  const std::string short_text(1000, 's');
  const std::string long_text(100'000, 'l');
  save(path, short_text);
  const std::jthread reader([&](const std::stop_token& token) {
    while (!token.stop_requested()) {
      const std::string seen = load(path);
      if (seen != short_text && seen != long_text) FAIL_CHECK("saw ", seen.size(), " bytes");
    }
  });
  for (int round = 0; round < 5; ++round) {
    const auto [first, second] = block_on(join(fs::replace(path, long_text), fs::replace(path, short_text)));
    CHECK((first && second));
  }
}

TEST_CASE("a replace that fails leaves the old content, and no temporary file") {
  const ChildResult child = run_in_child([] {
    const ScratchFolder folder;
    REQUIRE(chdir((folder / "").c_str()) == 0);
    REQUIRE(block_on(fs::replace("data", "old")));
    limit_file_size(10'000);
    CHECK(block_on(fs::replace("data", std::string(15'000, 'x'))).error() == std::errc::file_too_large);
    CHECK(load("data") == "old");
    CHECK(*block_on(fs::list(".")) == Names{"data"});
  });
  CHECK_MESSAGE(child.succeeded(), child.output);
}

}  // namespace rouse::test
