// Tasks of a simulation that wait in place, and a simulation's scheduling groups.
#include <exception>
#include <set>
#include <stdexcept>
#include <string>

#include "fiber/use_stack.hpp"
#include "flow/steps.hpp"
#include "sim/seeds.hpp"

namespace rouse::test::in_place {
namespace {

Task<int> nap(int number) {
  co_await sleep(1s);
  co_return number;
}

int wait_for_task(int number) {
  return block_in_place([&] { return block_on(spawn(nap(number))); });
}

Task<int> blocking_fork(int number) { co_return wait_for_task(number); }

TEST_CASE("block_in_place waits for other tasks from a coroutine, a fiber and a fork, and may be nested") {
  on_seeds(200, []() -> Task<> {
    const Clock::time_point start = Clock::now();
    CHECK(wait_for_task(1) == 1);
    CHECK(block_in_place([] { return wait_for_task(2); }) == 2);
    CHECK(Clock::now() - start == 2s);

    auto on_fiber = fiber([] {
      CHECK(!block_in_place(in_fiber));
      const int first = wait_for_task(3);
      return first + wait(nap(4));
    });
    const int sum = co_await on_fiber;
    CHECK(sum == 7);

    const auto forks = co_await parallel(blocking_fork(1), blocking_fork(2), blocking_fork(3));
    CHECK(forks == std::tuple(1, 2, 3));
  });
}

TEST_CASE("block_in_place passes an exception on, after which block_on is refused again") {
  on_seeds(200, []() -> Task<> {
    CHECK_THROWS_WITH(block_in_place([] { return block_on(spawn(failing("inside"))); }), "inside");
    CHECK_MISUSE(block_on(value(0)), "inside a simulation");
    co_return;
  });
}

TEST_CASE("a runtime is refused in a simulation, even inside block_in_place") {
  Runtime outside({.workers = 1});
  simulate(1, [&]() -> Task<> {
    CHECK_MISUSE(block_in_place([] { const Runtime inside({.workers = 1}); }), "simulation");
    CHECK_MISUSE(block_in_place([&] { return outside.block_on(value(0)); }), "simulation");
    CHECK_MISUSE(block_in_place([&] { outside.run(); }), "simulation");
    co_return;
  });
}

Task<> take_turn(Mutex<>& mutex, std::string& order, char name) {
  const auto guard = block_in_place([&] { return block_on(mutex.lock()); });
  order += name;
  wait_for_task(0);
  co_return;
}

Task<std::string> order_of_turns() {
  Mutex<> mutex;
  std::string order;
  auto all = scope([&](Scope& children) {
    for (const char name : {'a', 'b'}) children.spawn(take_turn(mutex, order, name));
    for (const char name : {'c', 'd'}) children.spawn(fiber([&, name] { wait(take_turn(mutex, order, name)); }));
    return value(0);
  });
  co_await all;
  co_return order;
}

TEST_CASE("waits in place end in any order, which the seed decides") {
  std::set<std::string> orders;
  for (std::uint64_t seed = 1; seed <= 200; ++seed) {
    const std::string order = simulate(seed, order_of_turns);
    CHECK(order.size() == 4);
    CHECK(simulate(seed, order_of_turns) == order);
    orders.insert(order);
  }
  CHECK(orders.size() > 12);
}

Task<> use_much_stack() {
  CHECK(std::uncaught_exceptions() == 0);
  CHECK(use_stack(512) == 512);
  co_return;
}

TEST_CASE("other tasks see neither the small stack nor the exceptions of a fiber that waits in place") {
  struct WaitsWhenDestroyed {
    ~WaitsWhenDestroyed() {
      block_in_place([] { block_on(spawn(use_much_stack())); });
    }
  };
  const auto unwind = [] {
    const WaitsWhenDestroyed waits;
    throw std::runtime_error("unwinding");
  };
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    CHECK_THROWS_WITH(simulate(seed, fiber(unwind, {.stack_size = FiberOptions::least_stack_size})), "unwinding");
  }
}

TEST_CASE("the end of the root cancels a task that another waits for in place") {
  on_seeds(200, []() -> Task<> {
    spawn([]() -> Task<> {
      CHECK_THROWS_AS(block_in_place([] { return block_on(spawn(forever())); }), Cancelled);
      co_return;
    });
    co_await sleep(1s);
  });
}

TEST_CASE("a simulation that is stuck in a destructor's drain says so, with its seed and its tasks") {
  const ChildResult child = run_in_child([] {
    simulate(7, []() -> Task<> {
      auto endless = shield(forever());
      co_await select(borrow(endless), sleep(1s));
    });
  });
  CHECK(child.aborted_with("the simulation with seed 7 is stuck while a task waits in place"));
  CHECK(child.printed("deadlock"));
  CHECK(child.printed("the drain of a shield that is being destroyed"));
}

Task<> check_group(Group expected) {
  co_await yield_now();
  CHECK(current_group() == expected);
}

Task<> pass_group_on(Group group) {
  co_await spawn(check_group(group));
  co_await parallel(check_group(group), check_group(group), check_group(group));
  auto on_fiber = fiber([&] { wait(spawn(check_group(group))); });
  co_await on_fiber;
  auto scoped = scope([&](Scope& children) {
    children.spawn(check_group(group));
    return check_group(group);
  });
  co_await scoped;
  block_in_place([&] { block_on(join(spawn(check_group(group)), check_group(group))); });
  co_await check_group(group);
}

TEST_CASE("a simulated task passes its group on to tasks, children, fibers and forks") {
  on_seeds(200, []() -> Task<> {
    const Group usual = current_spawner().default_group();
    const Group batch = current_spawner().group({.name = "batch", .shares = 100});
    CHECK(current_group() == usual);
    JoinHandle<> in_batch = spawn(pass_group_on(batch), {.group = batch});
    co_await pass_group_on(usual);
    co_await in_batch;
  });
}

TEST_CASE("a simulation refuses the group of a real runtime") {
  const Group real = Runtime({.workers = 1}).group({.name = "real"});
  simulate(1, [&]() -> Task<> {
    CHECK_MISUSE(spawn(value(0), {.group = real}), "another runtime");
    co_return;
  });
}

}  // namespace
}  // namespace rouse::test::in_place
