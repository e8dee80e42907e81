// What is particular to io_uring. Where the kernel or the build allows no ring, the same calls must work on the pool.

#include <array>
#include <cstddef>
#include <thread>
#include <vector>

#include "file/support.hpp"
#include "io/file/ring.hpp"
#include "support/seccomp.hpp"

namespace rouse::test {
namespace {

constexpr std::size_t more_than_a_ring = 3 * std::size_t{detail::Ring::capacity};

struct alignas(4096) AlignedBlock : std::array<char, 4096> {};

/// A new file whose transfers bypass the page cache, and so all go to a ring.
File new_direct_file(const std::string& path) {
  return *block_on(File::open(path, {.create = true, .truncate = true, .direct = true}));
}

/// Writes of one block each, which the calling task starts and leaves running. With one core, nothing reaps them until
/// that task's poll has ended.
struct ManyWrites {
  explicit ManyWrites(const File& file) {
    for (std::size_t index = 0; index < blocks.size(); ++index) {
      blocks[index].fill(static_cast<char>(index % 251 + 1));
      text.append(blocks[index].data(), sizeof(AlignedBlock));
      writes.push_back(file.write_at(blocks[index], index * sizeof(AlignedBlock)));
      // Only the blocking pool can have finished a write already.
      if (poller.poll(writes.back()).is_ready()) writes.pop_back();
    }
  }

  std::vector<AlignedBlock> blocks{more_than_a_ring};
  std::string text;  ///< What the file holds once all is written.
  Poller poller;
  std::vector<Task<Result<void>>> writes;
};

Task<> finish_writes(ManyWrites& many) {
  for (Task<Result<void>>& write : many.writes) CHECK((co_await write).has_value());
}

}  // namespace

TEST_CASE("the metrics say where the calls of files run") {
  const ScratchFolder folder;
  const File file = new_direct_file(folder / "data");
  Runtime runtime({.workers = 1});
  CHECK(runtime.metrics().files.backend != FileBackend::io_uring);
  REQUIRE(runtime.block_on(file.write_at(AlignedBlock{}, 0)));
  const bool has_ring = rings_are_allowed();
  CHECK(runtime.metrics().files.backend == (has_ring ? FileBackend::io_uring : FileBackend::blocking_pool));
  CHECK(runtime.metrics().files.ring_calls == (has_ring ? 1 : 0));
  CHECK(runtime.metrics().blocking.threads == (has_ring ? 0 : 1));
  CHECK((to_prometheus(runtime.metrics()).find("\nrouse_files_on_io_uring 1\n") != std::string::npos) == has_ring);
  CHECK(LocalRuntime().metrics().files.backend == FileBackend::blocking_pool);
}

TEST_CASE("a full ring loses nothing") {
  const ScratchFolder folder;
  const File file = new_direct_file(folder / "data");
  Runtime runtime({.workers = 1});
  runtime.block_on([&]() -> Task<> {
    ManyWrites many(file);
    if (rings_are_allowed()) {
      CHECK(runtime.metrics().files.ring_calls_running == detail::Ring::capacity);
      CHECK(runtime.metrics().files.ring_calls_queued == more_than_a_ring - detail::Ring::capacity);
    }
    co_await finish_writes(many);
    CHECK((load(folder / "data") == many.text));
  });
  CHECK(runtime.metrics().files.ring_calls_running == 0);
}

TEST_CASE("a drain waits for a call that the kernel has, and withdraws one that waits for room") {
  if (!rings_are_allowed()) return;
  const ScratchFolder folder;
  const File file = new_direct_file(folder / "data");
  Runtime runtime({.workers = 1});
  runtime.block_on([&]() -> Task<> {
    ManyWrites many(file);
    for (; many.writes.size() > detail::Ring::capacity; many.writes.pop_back()) {
      CHECK(many.poller.cancel(many.writes.back()));
    }
    for (Task<Result<void>>& write : many.writes) CHECK(many.poller.drain(write).is_pending());
    while (runtime.metrics().files.ring_calls_running > 0) co_await yield_now();
    CHECK(many.poller.wakes() == detail::Ring::capacity);
    for (Task<Result<void>>& write : many.writes) CHECK(many.poller.drain(write).take().value().has_value());
    CHECK((load(folder / "data") == many.text.substr(0, detail::Ring::capacity * sizeof(AlignedBlock))));
  });
}

TEST_CASE("a call that is cancelled or destroyed is over before its buffer can die") {
  const ScratchFolder folder;
  const File file = new_file(folder / "data");
  const std::string text = numbered_text(200'000);
  REQUIRE(block_on(file.write_at(text, 0)));
  on_each_backend([&](Runtime& runtime) {
    for (const bool is_destroyed : {false, true}) {
      evict(file);
      runtime.block_on([&]() -> Task<> {
        std::string buffer(text.size(), '.');
        if (is_destroyed) {
          auto reading = file.read_at(buffer, 0);
          static_cast<void>(Poller().poll(reading));
        } else {
          co_await select(file.read_at(buffer, 0), yield_now());
        }
        CHECK(runtime.metrics().files.ring_calls_running == 0);
        CHECK((buffer == text || buffer == std::string(text.size(), '.')));
      });
    }
  });
}

TEST_CASE("calls that a LocalRuntime began end although nobody drives it again, or it is gone") {
  const ScratchFolder folder;
  for (const bool destroys_runtime : {false, true}) {
    const File file = new_direct_file(folder / "data");
    std::optional<LocalRuntime> local(std::in_place, LocalRuntimeOptions{.use_io_uring = true});
    std::optional<ManyWrites> many;
    local->block_on([&]() -> Task<> {
      many.emplace(file);
      co_return;
    });
    if (destroys_runtime) local.reset();
    block_on(finish_writes(*many));
    CHECK((load(folder / "data") == many->text));
  }
}

TEST_CASE("calls end although the thread that began them has exited") {
  const ScratchFolder folder;
  const File file = new_direct_file(folder / "data");
  std::optional<ManyWrites> many;
  {
    Runtime runtime({.workers = 1});
    runtime.block_on([&]() -> Task<> {
      many.emplace(file);
      co_return;
    });
  }
  Runtime({.workers = 1}).block_on(finish_writes(*many));
  CHECK((load(folder / "data") == many->text));
}

// qemu-user has no seccomp.
TEST_CASE("the pool takes over wherever the kernel refuses a ring, or refuses to submit to one" *
          doctest::skip(under_qemu)) {
  const ScratchFolder folder;
  const std::array<std::pair<unsigned, unsigned>, 4> refusals{{{SYS_io_uring_setup, EPERM},
                                                               {SYS_io_uring_setup, ENOSYS},
                                                               {SYS_io_uring_setup, ENOMEM},
                                                               {SYS_io_uring_enter, EPERM}}};
  for (const std::pair<unsigned, unsigned>& refusal : refusals) {
    const File file = new_direct_file(folder / "data");
    // The filter ends with this thread.
    std::jthread([&] {
      refuse_system_call(refusal.first, refusal.second);
      LocalRuntime local({.use_io_uring = true});
      local.block_on([&]() -> Task<> {
        ManyWrites many(file);
        co_await finish_writes(many);
        CHECK((load(folder / "data") == many.text));
      });
      CHECK(local.metrics().files.backend == FileBackend::blocking_pool);
      CHECK(local.metrics().files.ring_calls == 0);
    });
  }
}

}  // namespace rouse::test
