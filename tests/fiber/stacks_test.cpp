#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <list>

#include <rouse/rouse.hpp>

#include "fiber/stack_pool.hpp"
#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

constexpr int guard_install = 102;
constexpr std::size_t kilobyte = 1024;
std::atomic<bool> acts_as_old_kernel = false;

bool has_guard_regions() { return madvise(nullptr, 0, guard_install) == 0; }

/// Uses about `kilobytes` of stack.
[[gnu::noinline]] std::size_t use_stack(std::size_t kilobytes) {
  std::array<volatile char, kilobyte> frame{};
  const std::size_t below = kilobytes > 1 ? use_stack(kilobytes - 1) : 0;
  return below + 1 + frame[below % kilobyte];
}

/// Starts fibers until there are `count`, or one fails. Then one in their midst overflows, and says how far it came.
void overflow_among(int count) {
  static const char* top = nullptr;
  static std::array<char, 64 * kilobyte> handler_stack;
  const stack_t alternative{.ss_sp = handler_stack.data(), .ss_flags = 0, .ss_size = handler_stack.size()};
  struct sigaction action{};
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  action.sa_sigaction = [](int, siginfo_t* fault, void*) {
    const auto depth = static_cast<std::size_t>(top - static_cast<char*>(fault->si_addr));
    _exit(depth > 60 * kilobyte && depth < 68 * kilobyte ? 42 : 1);
  };
  REQUIRE((sigaltstack(&alternative, nullptr) == 0 && sigaction(SIGSEGV, &action, nullptr) == 0));

  const auto overflow = [] {
    wait(yield_now());
    top = static_cast<char*>(__builtin_frame_address(0));
    use_stack(1000);
  };
  std::vector<decltype(fiber(overflow))> fibers;
  fibers.reserve(count);
  Poller poller;
  try {
    while (std::ssize(fibers) < count) {
      static_cast<void>(poller.poll(fibers.emplace_back(fiber(overflow, {.stack_size = 64 * kilobyte}))));
    }
    std::fputs("all started\n", stderr);
  } catch (const std::system_error& error) {
    std::fputs(error.what(), stderr);
  }
  static_cast<void>(poller.poll(fibers[fibers.size() / 2]));
}

}  // namespace

TEST_CASE("a fiber has the stack that it asks for, within the limits") {
  CHECK(block_on(fiber([] { return use_stack(3000); }, {.stack_size = 4000 * kilobyte})) == 3000);
  const auto throws_on_least = [] {
    wait(sleep(1ms));
    throw std::runtime_error("fits");
  };
  CHECK_THROWS_WITH(block_on(fiber(throws_on_least, {.stack_size = FiberOptions::least_stack_size})), "fits");
  CHECK(block_on(fiber([] { return use_stack(2); }, {.stack_size = FiberOptions::most_stack_size})) == 2);
  for (const std::size_t size :
       {std::size_t{0}, FiberOptions::least_stack_size - 1, FiberOptions::most_stack_size + 1}) {
    CHECK_THROWS_WITH_AS(static_cast<void>(fiber([] {}, {.stack_size = size})), doctest::Contains("stack_size"),
                         std::invalid_argument);
  }
}

TEST_CASE("stacks are reused, and go back after a burst") {
  const ChildResult child = run_in_child([] {
    for (int i = 0; i < 1000; ++i) block_on(fiber([] { wait(yield_now()); }));
    const std::size_t for_one = detail::stacks_mapped();
    CHECK(for_one <= 64);

    const auto yielder = [] { wait(yield_now()); };
    std::list<decltype(fiber(yielder))> burst;
    Poller poller;
    while (burst.size() < 1000) CHECK(poller.poll(burst.emplace_back(fiber(yielder))).is_pending());
    CHECK(detail::stacks_mapped() >= 1000);
    std::thread([&] {
      for (auto& one : burst) CHECK(poller.poll(one).is_ready());
    }).join();
    CHECK(detail::stacks_mapped() <= 128);
  });
  CHECK_MESSAGE(child.succeeded(), child.output);
}

// A sanitizer has a handler and needs of its own for address space.
TEST_CASE("of 100,000 fibers each has a guard, or fails with the cause" * doctest::skip(under_asan || under_tsan)) {
  const ChildResult as_it_is = run_in_child([] { overflow_among(100'000); });
  CHECK_MESSAGE(as_it_is.exit_code == 42, as_it_is.output);
  if (has_guard_regions()) CHECK(as_it_is.printed("all started"));

  const ChildResult on_old_kernel = run_in_child([] {
    acts_as_old_kernel = true;
    overflow_among(100'000);
  });
  CHECK_MESSAGE(on_old_kernel.exit_code == 42, on_old_kernel.output);
  int most_mappings = 0;
  std::ifstream("/proc/sys/vm/max_map_count") >> most_mappings;
  CHECK(on_old_kernel.printed(most_mappings < 200'000 ? "vm.max_map_count" : "all started"));
}

TEST_CASE("running out of address space fails one fiber, and says so" * doctest::skip(under_asan || under_tsan)) {
  const ChildResult child = run_in_child([] {
    const rlimit limit{FiberOptions::most_stack_size, FiberOptions::most_stack_size};
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
    try {
      block_on(fiber([] {}, {.stack_size = FiberOptions::most_stack_size}));
    } catch (const std::system_error& error) {
      std::puts(error.what());
    }
    CHECK(block_on(fiber([] { return 1; })) == 1);
  });
  CHECK(child.succeeded());
  CHECK(child.printed("for a fiber's stack"));
}

TEST_CASE("what only a waiting fiber points to is no leak at exit") {
  const ChildResult child = run_in_child([] {
    static auto* const runtime = new Runtime({.workers = 1});
    const Gate never;
    runtime->spawn(fiber([never] {
      const std::vector<int> held(100);
      wait(never.wait());
    }));
    never.block_until_polled();
    runtime->block_on(yield_now());
  });
  CHECK_MESSAGE(child.succeeded(), child.output);
}

}  // namespace rouse::test

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int madvise(void* start, std::size_t size, int advice) noexcept {
  const bool is_unknown = advice == rouse::test::guard_install && rouse::test::acts_as_old_kernel;
  return static_cast<int>(syscall(SYS_madvise, start, size, is_unknown ? -1 : advice));
}
