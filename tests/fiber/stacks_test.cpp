#include <sys/resource.h>

#include <latch>
#include <list>
#include <thread>

#include <rouse/rouse.hpp>

#include "fiber/stack_pool.hpp"
#include "fiber/use_stack.hpp"
#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test {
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

TEST_CASE("stacks are reused, and are given back after a burst") {
  const ChildResult child = run_in_child([] {
    for (int i = 0; i < 1000; ++i) block_on(fiber([] { wait(yield_now()); }));
    const std::size_t for_one = detail::stacks_mapped();
    // A warm stack keeps one slab mapped.
    CHECK((for_one > 0 && for_one <= 64));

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

TEST_CASE("the warm stacks of a burst are given back under a light load") {
  const ChildResult child = run_in_child([] {
    const auto yielder = [] { wait(yield_now()); };
    const FiberOptions small{.stack_size = FiberOptions::least_stack_size};
    std::list<decltype(fiber(yielder))> burst;
    Poller poller;
    while (burst.size() < 128) CHECK(poller.poll(burst.emplace_back(fiber(yielder, small))).is_pending());
    for (auto& one : burst) CHECK(poller.poll(one).is_ready());
    const std::size_t after_burst = detail::stacks_mapped();
    for (int i = 0; i < 1000; ++i) block_on(fiber(yielder, small));
    CHECK(detail::stacks_mapped() < after_burst);
  });
  CHECK_MESSAGE(child.succeeded(), child.output);
}

TEST_CASE("no stack stays warm for a thread that has ended") {
  const ChildResult child = run_in_child([] {
    const auto yielder = [] { wait(yield_now()); };
    std::vector<std::optional<decltype(fiber(yielder))>> outlasting(100);
    {
      // The threads all live at once, so that they use every depot and share some depots.
      std::latch all_started(std::ssize(outlasting));
      std::vector<std::jthread> threads;
      for (auto& slot : outlasting) {
        threads.emplace_back([&] {
          CHECK(Poller().poll(slot.emplace(fiber(yielder))).is_pending());
          block_on(fiber(yielder));
          all_started.arrive_and_wait();
        });
      }
    }
    for (auto& slot : outlasting) CHECK(Poller().poll(*slot).is_ready());
    CHECK(detail::stacks_mapped() == 0);
  });
  CHECK_MESSAGE(child.succeeded(), child.output);
}

// This case is skipped under a sanitizer, which has its own needs for address space.
// qemu-user ignores RLIMIT_AS.
TEST_CASE("running out of address space fails one fiber, and says so" *
          doctest::skip(under_asan || under_tsan || under_qemu)) {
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

}  // namespace rouse::test
