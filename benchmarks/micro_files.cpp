// Reads and writes that bypass the page cache, on one worker. The first argument is 1 for io_uring and 0 for the
// blocking pool, and the second is how many tasks make calls at once. The CPU time is that of the whole process.
#include <benchmark/benchmark.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "workloads/workloads.hpp"

namespace {

constexpr std::uint64_t block_count = 4096;
struct alignas(4096) Block : std::array<char, 4096> {};

/// A file of `block_count` blocks, without a name.
rouse::File direct_file() {
  const std::string path = std::filesystem::temp_directory_path() / ("rouse-micro-" + std::to_string(getpid()));
  rouse::block_on(rouse::fs::replace(path, std::string(block_count * sizeof(Block), 'x'))).value();
  rouse::File file = *rouse::block_on(rouse::File::open(path, {.write = true, .direct = true}));
  std::filesystem::remove(path);
  return file;
}

void transfer_blocks(benchmark::State& state, bool is_write) {
  rouse::Runtime runtime({.workers = 1, .use_io_uring = state.range(0) == 1});
  const auto tasks = static_cast<std::uint64_t>(state.range(1));
  const rouse::File file = direct_file();
  std::vector<Block> blocks(tasks);
  const auto transfer = [&](std::uint64_t task) -> rouse::Task<std::uint64_t> {
    for (std::uint64_t i = task; i < block_count; i += tasks) {
      const std::uint64_t offset = i * 7919 % block_count * sizeof(Block);
      if (is_write) (co_await file.write_at(blocks[task], offset)).value();
      if (!is_write) (co_await file.read_at(blocks[task], offset)).value();
    }
    co_return 0;
  };
  while (state.KeepRunningBatch(block_count)) runtime.block_on(workloads::fan_out(tasks, transfer));
}

void on_each_backend(benchmark::internal::Benchmark* each) {
  each->ArgsProduct({{0, 1}, {1, 32}})->Unit(benchmark::kMicrosecond)->MeasureProcessCPUTime()->UseRealTime();
}
BENCHMARK_CAPTURE(transfer_blocks, direct_read, false)->Apply(on_each_backend);
BENCHMARK_CAPTURE(transfer_blocks, direct_write, true)->Apply(on_each_backend);

}  // namespace
