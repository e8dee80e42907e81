// Asks LeakSanitizer what it finds while fibers run, while they wait and after they have ended. leaks.sh builds this
// file.
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <latch>
#include <memory>
#include <thread>

#include <rouse/rouse.hpp>

#include "support/gate.hpp"
#include "support/polling.hpp"

extern "C" int __lsan_do_recoverable_leak_check();  // NOLINT(readability-identifier-naming)

namespace rouse::test {
namespace {

/// Many blocks are leaked at once, because a stale copy of a pointer may hide one or two blocks.
constexpr std::size_t block_count = 100;
/// The leaked blocks' addresses, inverted so that they do not count as pointers.
std::array<std::uintptr_t, block_count> disguised_blocks;

void expect_leaks(bool expected, const char* when) {
  if ((__lsan_do_recoverable_leak_check() != 0) == expected) return;
  std::printf("FAILED: %s %s\n", expected ? "no leak was found" : "a false leak was reported", when);
  std::fflush(stdout);
  std::_Exit(EXIT_FAILURE);
}

/// Calls `meanwhile` while only this frame points to some blocks.
template <class Fn>
[[gnu::noinline]] void hold_blocks(Fn meanwhile) {
  std::array<std::unique_ptr<int>, block_count> blocks;
  for (auto& block : blocks) block = std::make_unique<int>();
  meanwhile();
}

/// Leaks some blocks. If `waits` is true, this frame points to the blocks during a wait. The frame is dead afterwards,
/// and the pointers lie so far down the stack that later calls do not overwrite them.
[[gnu::noinline]] void leak_blocks(bool waits) {
  std::array<int* volatile, 40 * block_count> frame{};
  for (std::size_t i = 0; i < block_count; ++i) {
    int* block = new int();
    disguised_blocks[i] = ~reinterpret_cast<std::uintptr_t>(block);
    if (waits) frame[i] = block;
  }
  if (waits) wait(yield_now());
}

void free_leaked_blocks() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  for (const std::uintptr_t disguised : disguised_blocks) delete reinterpret_cast<int*>(~disguised);
}

void check_what_is_held() {
  auto waiting = fiber([] { hold_blocks([] { wait(yield_now()); }); });
  static_cast<void>(Poller().poll(waiting));
  expect_leaks(false, "while a fiber waits");
  block_on(waiting);

  const auto inner = [] { hold_blocks([] { expect_leaks(false, "on a fiber, inside another"); }); };
  hold_blocks([&] { block_on(fiber([&] { hold_blocks([&] { wait(fiber(inner)); }); })); });

  std::latch is_running(1);
  std::latch is_checked(1);
  const auto pause = [&] {
    is_running.count_down();
    is_checked.wait();
  };
  const std::jthread other([&] { block_on(fiber([&] { hold_blocks(pause); })); });
  is_running.wait();
  expect_leaks(false, "while a fiber runs on another thread");
  is_checked.count_down();
}

void check_what_is_leaked() {
  block_on(fiber([] {
    leak_blocks(false);
    expect_leaks(true, "on the fiber that leaked");
  }));
  free_leaked_blocks();

  auto leaking = fiber([] {
    leak_blocks(true);
    wait(yield_now());
  });
  Poller poller;
  static_cast<void>(poller.poll(leaking));
  expect_leaks(false, "before the fiber has dropped its pointers");
  static_cast<void>(poller.poll(leaking));
  expect_leaks(true, "while the fiber that leaked waits");
  block_on(leaking);
  expect_leaks(true, "after the fiber has ended");
  block_on(fiber([] { expect_leaks(true, "on the next fiber to use the stack"); }));
  free_leaked_blocks();
}

}  // namespace
}  // namespace rouse::test

int main() {
  using namespace rouse;
  test::check_what_is_held();
  test::check_what_is_leaked();
  // The check at exit, too, must not report as a leak the blocks that a waiting or a running fiber holds.
  Runtime runtime({.workers = 1});
  const test::Gate never;
  runtime.spawn(fiber([&] { test::hold_blocks([&] { wait(never.wait()); }); }));
  never.block_until_polled();
  runtime.block_on(yield_now());
  block_on(fiber([] { test::hold_blocks([] { std::exit(EXIT_SUCCESS); }); }));  // NOLINT(concurrency-mt-unsafe)
  return EXIT_FAILURE;
}
