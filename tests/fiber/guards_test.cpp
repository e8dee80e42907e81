// Tests stacks and their guards as they would be on other kernels than the running kernel. This file is a program of
// its own, which also runs under qemu-user.
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include <rouse/rouse.hpp>

#include "fiber/stack_pool.hpp"
#include "fiber/use_stack.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

constexpr int guard_install = 102;

// These variables decide what kind of kernel the replacements for `madvise` and `getpagesize`, at the end of this file,
// pretend to be.
enum class GuardAdvice { as_it_is, refused, ignored };
GuardAdvice guard_advice = GuardAdvice::as_it_is;
std::size_t pretended_page_size = 0;

/// qemu-user accepts the advice and ignores it.
bool has_guard_regions() { return !under_qemu && madvise(nullptr, 0, guard_install) == 0; }

/// Has the kernel read the byte, so that a guard gives an error instead of a signal.
bool is_readable(const char* byte) {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  const bool was_read = syscall(SYS_write, ends[1], byte, 1) == 1;
  for (const int end : ends) close(end);
  return was_read;
}

void check_stacks_and_guards() {
  const auto page_size = static_cast<std::ptrdiff_t>(getpagesize());
  for (const std::size_t size : {16 * kilobyte, 32 * kilobyte, 64 * kilobyte, 256 * kilobyte}) {
    const std::array stacks{detail::take_stack(size), detail::take_stack(size), detail::take_stack(size)};
    for (const detail::StackMemory& stack : stacks) {
      CHECK(stack.size >= size);
      CHECK(stack.size % page_size == 0);
      CHECK((stack.bottom - stacks[0].bottom) % page_size == 0);
      CHECK((is_readable(stack.bottom) && is_readable(stack.top() - 1)));
      CHECK((!is_readable(stack.bottom - 1) && !is_readable(stack.bottom - 64 * kilobyte)));
    }
    for (const detail::StackMemory& stack : stacks) detail::return_stack(stack);
    CHECK(block_on(fiber([] { return use_stack(2); }, {.stack_size = size})) == 2);
  }
}

/// Starts fibers until there are `count` of them or a fiber fails to start. A fiber in their midst then overflows its
/// stack, and reports how far it got.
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

TEST_CASE("each stack is whole pages above a guard") { check_stacks_and_guards(); }

TEST_CASE("stacks are whole pages of 16 and 64 kB too") {
  for (const ChildBody body : {+[] { pretended_page_size = 16 * kilobyte, check_stacks_and_guards(); },
                               +[] { pretended_page_size = 64 * kilobyte, check_stacks_and_guards(); }}) {
    const ChildResult child = run_in_child(body);
    CHECK_MESSAGE(child.succeeded(), child.output);
  }
}

TEST_CASE("a guard region that the kernel accepts and ignores is not relied on") {
  const ChildResult child = run_in_child([] {
    guard_advice = GuardAdvice::ignored;
    check_stacks_and_guards();
  });
  CHECK_MESSAGE(child.succeeded(), child.output);
}

// This case is skipped under a sanitizer, which has its own signal handler and its own needs for address space.
TEST_CASE("of 100,000 fibers each has a guard, or fails with the cause" * doctest::skip(under_asan || under_tsan)) {
  const ChildResult as_it_is = run_in_child([] { overflow_among(100'000); });
  CHECK_MESSAGE(as_it_is.exit_code == 42, as_it_is.output);
  if (has_guard_regions()) CHECK(as_it_is.printed("all started"));

  const ChildResult on_old_kernel = run_in_child([] {
    guard_advice = GuardAdvice::refused;
    overflow_among(100'000);
  });
  CHECK_MESSAGE(on_old_kernel.exit_code == 42, on_old_kernel.output);
  int most_mappings = 0;
  std::ifstream("/proc/sys/vm/max_map_count") >> most_mappings;
  CHECK(on_old_kernel.printed(most_mappings < 200'000 ? "vm.max_map_count" : "all started"));
}

}  // namespace rouse::test

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int madvise(void* start, std::size_t size, int advice) noexcept {
  using namespace rouse::test;
  if (advice == guard_install && guard_advice == GuardAdvice::ignored) return 0;
  if (advice == guard_install && guard_advice == GuardAdvice::refused) advice = -1;
  return static_cast<int>(syscall(SYS_madvise, start, size, advice));
}

extern "C" int getpagesize() noexcept {
  return static_cast<int>(std::max<std::size_t>(rouse::test::pretended_page_size, getauxval(AT_PAGESZ)));
}
