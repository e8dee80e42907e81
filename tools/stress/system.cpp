// Scenarios for files, child processes and the standard streams.
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>

#include "settings.hpp"
#include "transfer.hpp"

namespace stress {
namespace {

using rouse::Task;

/// Direct reads and writes need aligned blocks, and are the ones that always take io_uring.
struct alignas(4096) DiskBlock {
  std::array<char, 4096> bytes;
};

/// Each task has one block of the file. A write that times out must have written nothing.
Task<> rewrite_a_block(const rouse::File& file, int index, Random random) {
  const std::uint64_t offset = index * sizeof(DiskBlock);
  const auto block = std::make_unique<DiskBlock>();
  char stored = 0;
  for (char next = 1; next <= 3; ++next) {
    block->bytes.fill(next);
    const rouse::Result<void> written =
        co_await rouse::timeout(random.patience(200us), file.write_at(block->bytes, offset));
    require(written || written.error() == rouse::Errc::elapsed, "a write fails only by timing out");
    if (written) stored = next;
    block->bytes.fill(-1);
    const auto count = co_await rouse::timeout(random.patience(200us), file.read_at(block->bytes, offset));
    if (count.error() == rouse::Errc::elapsed) continue;
    require(*count == sizeof(DiskBlock) && block->bytes.back() == stored, "a block has its last successful write");
  }
}

Task<> use_blocks(std::string path, Random random) {
  // The count is sometimes more than a ring has room for.
  const int count = random.one_in(8) ? 200 : 1 + random.below(8);
  rouse::Result<rouse::File> file =
      co_await rouse::File::open(path, {.create = true, .truncate = true, .direct = true});
  // Some file systems refuse O_DIRECT.
  if (file.error() == std::errc::invalid_argument)
    file = co_await rouse::File::open(path, {.create = true, .truncate = true});
  (co_await file->truncate(count * sizeof(DiskBlock))).value();
  co_await several(count, random, [&](int index, Random own) { return rewrite_a_block(*file, index, own); });
}

Task<> use_a_position(std::string path, Random random) {
  const std::string text = random.text(100'000);
  rouse::File file = *co_await rouse::File::open(path, {.create = true, .truncate = true});
  (co_await rouse::write_all(file, text)).value();
  (co_await rouse::flush(file)).value();
  (co_await file.seek(0)).value();
  const auto [out, in] = *rouse::UnixStream::pair();
  const auto send = [&]() -> Task<> { (co_await file.send_to(out)).value(); };
  co_await together(expect_text(file, text, random.fork()), send(),
                    expect_text<rouse::ByteStream>(in, text, random.fork()));
}

Task<> use_replace(std::string folder, Random random) {
  const std::string path = folder + "/replaced";
  const std::array texts{random.text(10'000), random.text(10'000)};
  (co_await rouse::fs::create_directories(folder)).value();
  (co_await rouse::fs::write(path, texts[0])).value();
  co_await several(3, random, [&](int index, Random own) -> Task<> {
    static_cast<void>(co_await rouse::timeout(own.patience(1ms), rouse::fs::replace(path, texts.at(index % 2))));
    // A read that is cancelled is left running, and its descriptor could outlast the round.
    const std::string found = *co_await rouse::shield(rouse::fs::read(path));
    require(found == texts[0] || found == texts[1], "a reader sees all of one replace");
  });
  const rouse::Result<std::vector<std::string>> names = co_await rouse::fs::list(folder);
  require(names->size() == 1, "a replace leaves no temporary file");
}

Task<> use_a_child(int index, Random random) {
  const std::string text = random.text(200'000);
  if (index == 0) {
    const auto done = co_await rouse::timeout(random.patience(3ms), rouse::run_process({"cat"}, {.input = text}));
    if (done.error() == rouse::Errc::elapsed) co_return;
    co_return require(done->status.success() && done->out == text, "run_process gives all of the output");
  }
  rouse::Process child = *rouse::Process::spawn({"cat"}, {.in = rouse::Stdio::pipe, .out = rouse::Stdio::pipe});
  co_await together(send_in_pieces<rouse::ByteStream>(child.in(), text, random.fork()),
                    expect_text(child.out(), text, random.fork()));
  if (random.one_in(3)) co_return;  // the destructor kills and reaps the child
  const bool kills = random.one_in(2);
  kills ? child.kill(SIGTERM).value() : child.in().close();
  co_await several(2, random, [&](int, Random own) -> Task<> {
    rouse::Result<rouse::ExitStatus> status = rouse::Errc::elapsed;
    while (status.error() == rouse::Errc::elapsed) status = co_await rouse::timeout(own.patience(500us), child.wait());
    require(kills ? status->signal() == SIGTERM : status->success(), "each waiter learns how the child has ended");
  });
}

/// The standard output of this process is a pipe to its standard input.
Task<> use_standard_streams(Tally&, Random random) {
  const rouse::StandardInput in = rouse::standard_input();
  const rouse::StandardOutput out = rouse::standard_output();
  int count = 0;
  require(ioctl(STDIN_FILENO, FIONREAD, &count) == 0, "the standard input is a pipe");
  std::string left_by_a_cancelled_run(count, ' ');
  if (count > 0) (co_await in.read_exact(left_by_a_cancelled_run)).value();
  const std::string text = random.text(200'000);
  co_await together(send_in_pieces(out, text, random.fork()), expect_text(in, text, random.fork()));
}

}  // namespace

void files(ScenarioArgs args) {
  std::string folder = std::filesystem::temp_directory_path() / "rouse-stress-XXXXXX";
  require(mkdtemp(folder.data()) != nullptr, "a temporary folder can be made");
  run_in_each_setting(args, [&](Tally&, Random random) {
    return together(use_blocks(folder + "/blocks", random.fork()), use_a_position(folder + "/text", random.fork()),
                    use_replace(folder + "/a/b", random.fork()));
  });
  args.runtime.block_on(rouse::fs::remove_all(folder)).value();
}

void processes(ScenarioArgs args) {
  run_in_each_setting(args, [](Tally&, Random random) { return several(3, random, use_a_child); });
}

void standard_streams(ScenarioArgs args) { run_in_each_setting(args, use_standard_streams); }

}  // namespace stress
