// The calls of a file that take an offset.
#include <sys/mman.h>

#include <array>
#include <climits>
#include <random>

#include "file/support.hpp"

namespace rouse::test {

TEST_CASE("a file is written and read at offsets") {
  const ScratchFolder folder;
  on_each_backend([&](Runtime& runtime) {
    const File file = new_file(folder / "data");
    const auto [second, first] = runtime.block_on(join(file.write_at("world", 6), file.write_at("hello ", 0)));
    CHECK((first && second));
    CHECK(runtime.block_on(file.sync()).has_value());
    CHECK(*runtime.block_on(file.size()) == 11);
    CHECK(*runtime.block_on(file.position()) == 0);

    const File read_only = *block_on(File::open(folder / "data"));
    std::string text(10, '.');
    CHECK(*runtime.block_on(read_only.read_at(text, 3)) == 8);
    CHECK(text == "lo world..");
    CHECK(*runtime.block_on(read_only.read_at(text, 100)) == 0);
    CHECK(*runtime.block_on(read_only.read_at({}, 0)) == 0);
    for (const std::uint64_t offset : {std::uint64_t{INT64_MAX}, std::uint64_t{INT64_MAX} + 1, UINT64_MAX}) {
      CHECK(runtime.block_on(file.read_at(text, offset)).error() == std::errc::invalid_argument);
      CHECK(runtime.block_on(file.write_at("xy", offset)).error() == std::errc::invalid_argument);
      CHECK(runtime.block_on(file.truncate(offset | 1ULL << 63)).error() == std::errc::invalid_argument);
    }
    CHECK(runtime.block_on(read_only.write_at("x", 0)).error() == std::errc::bad_file_descriptor);

    REQUIRE(runtime.block_on(file.truncate(4)));
    REQUIRE(runtime.block_on(file.truncate(5)));
    CHECK(load(folder / "data") == std::string("hell\0", 5));
  });
}

TEST_CASE("a read is whole, whichever part of it the page cache holds") {
  const ScratchFolder folder;
  const std::string text = numbered_text(1'000'000);
  const File file = new_file(folder / "data");
  REQUIRE(block_on(file.write_at(text, 0)));
  REQUIRE(posix_fadvise(file.native_handle(), 0, 0, POSIX_FADV_RANDOM) == 0);
  std::mt19937 random(18);
  on_each_backend([&](Runtime& runtime) {
    for (int round = 0; round < 12; ++round) {
      if (round % 4 == 0) evict(file);
      const std::size_t offset = random() % text.size();
      std::string buffer(random() % 400'000, '.');
      const std::string expected = text.substr(offset, buffer.size());
      buffer.resize(*runtime.block_on(file.read_at(buffer, offset)));
      CHECK((buffer == expected));
    }
  });
}

TEST_CASE("a read of cached data needs neither a thread nor a ring") {
  const File in_memory = *File::adopt(memfd_create("data", 0));
  REQUIRE(block_on(in_memory.write_at("cached", 0)));
  on_each_backend([&](Runtime& runtime) {
    std::string text(7, '.');
    CHECK(*runtime.block_on(in_memory.read_at(text, 0)) == 6);
    CHECK(text == "cached.");
    CHECK(runtime.metrics().blocking.threads == 0);
    CHECK(runtime.metrics().files.ring_calls == 0);
  });
}

TEST_CASE("a file whose file system refuses RWF_NOWAIT is read all the same") {
  on_each_backend([](Runtime& runtime) {
    const File file = *block_on(File::open("/proc/self/status"));
    std::string text(5, '.');
    CHECK(*runtime.block_on(file.read_at(text, 0)) == 5);
    CHECK(text == "Name:");
    CHECK(runtime.block_on(read_rest(file)).starts_with("Name:"));
  });
}

TEST_CASE("direct transfers go to the end of a file that ends inside a block") {
  const ScratchFolder folder;
  on_each_backend([&](Runtime& runtime) {
    const File file = *block_on(File::open(folder / "data", {.create = true, .direct = true}));
    CHECK((fcntl(file.native_handle(), F_GETFL) & O_DIRECT) != 0);
    alignas(4096) std::array<char, 8192> blocks{};
    blocks.fill('x');
    REQUIRE(runtime.block_on(file.write_at(blocks, 0)));
    REQUIRE(runtime.block_on(file.truncate(5000)));
    blocks.fill('.');
    CHECK(*runtime.block_on(file.read_at(blocks, 0)) == 5000);
    CHECK(std::string_view(blocks.data(), 5000) == std::string(5000, 'x'));
  });
}

TEST_CASE("a full disk is reported") {
  on_each_backend([](Runtime& runtime) {
    File full = *block_on(File::open("/dev/full", {.write = true}));
    CHECK(runtime.block_on(full.write_at("x", 0)).error() == std::errc::no_space_on_device);
    CHECK(runtime.block_on(full.write_all("x")).error() == std::errc::no_space_on_device);
    CHECK(runtime.block_on(fs::write("/dev/full", "x")).error() == std::errc::no_space_on_device);
  });
}

TEST_CASE("a short write is reported, with its cause") {
  const ChildResult child = run_in_child([] {
    const ScratchFolder folder;
    const std::string text(15'000, 'x');
    limit_file_size(8192);
    on_each_backend([&](Runtime& runtime) {
      File file = new_file(folder / "data");
      CHECK(runtime.block_on(file.write_at(text, 0)).error() == std::errc::file_too_large);
      CHECK(*runtime.block_on(file.size()) == 8192);
      CHECK(runtime.block_on(file.write(text)).error() == std::errc::file_too_large);
      REQUIRE(runtime.block_on(file.seek(0)));
      CHECK(runtime.block_on(rouse::write_all(file, text)));
      CHECK(runtime.block_on(file.sync()).error() == std::errc::file_too_large);
      CHECK(runtime.block_on(fs::write(folder / "data", text)).error() == std::errc::file_too_large);

      const File direct = *block_on(File::open(folder / "data", {.truncate = true, .direct = true}));
      alignas(4096) const std::array<char, 16'384> blocks{};
      CHECK(runtime.block_on(direct.write_at(blocks, 0)).error() == std::errc::file_too_large);
    });
  });
  CHECK_MESSAGE(child.succeeded(), child.output);
}

}  // namespace rouse::test
