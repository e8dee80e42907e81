// A core without a worker. These tests drive it one step at a time, so they know exactly where each task is.
#include "scheduler/core.hpp"

#include <algorithm>
#include <memory>
#include <thread>
#include <vector>

#include <rouse/rouse.hpp>

#include "scheduler/shared.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

using detail::Core;

class CoresWithoutThreads final : public detail::Shared {
 public:
  explicit CoresWithoutThreads(std::size_t cores) : Shared({.cores = cores}) {}

  std::shared_ptr<Scheduler> lease() override { return nullptr; }

  template <Work W>
  auto spawn(W work) {
    return detail::Admission(*this).spawn(std::move(work), {}, std::source_location::current());
  }
};

void tick_until_idle(Core& core) {
  while (core.tick()) {
  }
}

}  // namespace

TEST_CASE("a tick runs the tasks that are ready, and does not wait for the others") {
  CoresWithoutThreads shared(1);
  Event event;
  auto waiting = shared.spawn([&]() -> Task<> { co_await event.wait(); });
  auto quick = shared.spawn([]() -> Task<int> { co_return 7; });
  CHECK_FALSE(quick.is_finished());

  const Core::Guard guard(shared.core(0));
  CHECK_FALSE(shared.core(0).tick());
  CHECK(quick.take() == 7);
  CHECK_FALSE(waiting.is_finished());

  std::thread([&] { event.set(); }).join();
  CHECK(shared.injection_queue.size() == 1);
  CHECK_FALSE(shared.core(0).tick());
  CHECK(waiting.is_finished());
}

TEST_CASE("a tick returns although a task is always ready") {
  CoresWithoutThreads shared(1);
  unsigned polls = 0;
  auto endless = shared.spawn([&]() -> Task<> {
    for (;;) {
      ++polls;
      co_await yield_now();
    }
  });
  const Core::Guard guard(shared.core(0));
  for (unsigned ticks = 1; ticks <= 3; ++ticks) {
    CHECK(shared.core(0).tick());
    CHECK(polls == ticks * detail::polls_per_tick);
  }
  endless.cancel();
  CHECK_FALSE(shared.core(0).tick());
  CHECK(endless.is_finished());
}

TEST_CASE("a core is handed to another thread with the tasks in its queue") {
  CoresWithoutThreads shared(1);
  Core& core = shared.core(0);
  std::vector<std::thread::id> polled_on;
  auto task = shared.spawn([&]() -> Task<> {
    while (polled_on.size() < detail::polls_per_tick + 5) {
      polled_on.push_back(std::this_thread::get_id());
      co_await yield_now();
    }
  });
  {
    const Core::Guard guard(core);
    CHECK(on_worker());
    CHECK(core.tick());
  }
  CHECK_FALSE(on_worker());
  CHECK(core.remote().queue_depth() == 1);

  std::thread([&] {
    const Core::Guard guard(core);
    tick_until_idle(core);
  }).join();
  CHECK(task.is_finished());
  CHECK(polled_on.size() == detail::polls_per_tick + 5);
  CHECK(std::ranges::count(polled_on, std::this_thread::get_id()) == detail::polls_per_tick);
}

TEST_CASE("only a search takes tasks from another core, and it takes the older half") {
  CoresWithoutThreads shared(2);
  std::vector<int> ran;
  {
    const Core::Guard guard(shared.core(0));
    for (int number = 0; number < 6; ++number) {
      shared.spawn([&ran, number]() -> Task<> {
        ran.push_back(number);
        co_return;
      });
    }
  }
  {
    Core& thief = shared.core(1);
    const Core::Guard guard(thief);
    CHECK_FALSE(thief.tick());
    CHECK(ran.empty());
    REQUIRE(thief.search());
    tick_until_idle(thief);
    CHECK(ran == std::vector{0, 1, 2});
  }
  const Core::Guard guard(shared.core(0));
  tick_until_idle(shared.core(0));
  CHECK(ran == std::vector{0, 1, 2, 3, 4, 5});
}

TEST_CASE("a core that parks after a task was injected unparks itself") {
  CoresWithoutThreads shared(1);
  Core& core = shared.core(0);
  const Core::Guard guard(core);
  CHECK_FALSE(core.tick());
  CHECK_FALSE(core.search());

  // The core still counts as searching, so this spawn unparks nobody.
  JoinHandle<> task;
  std::thread([&] { task = shared.spawn([]() -> Task<> { co_return; }); }).join();
  REQUIRE(core.park());
  REQUIRE(core.search());
  CHECK_FALSE(core.tick());
  CHECK(task.is_finished());
}

}  // namespace rouse::test
