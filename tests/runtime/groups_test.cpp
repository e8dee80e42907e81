#include <atomic>
#include <latch>
#include <thread>
#include <vector>

#include <rouse/rouse.hpp>

#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

Task<Group> own_group() {
  co_await yield_now();
  co_return current_group();
}

Task<> keep_busy(std::chrono::microseconds poll, std::atomic<long>& polls) {
  for (;;) {
    for (const Clock::time_point end = Clock::now() + poll; Clock::now() < end;) {
    }
    ++polls;
    co_await yield_now();
  }
}

TEST_CASE("a group has a name and shares, and its handle outlives the runtime") {
  Group batch;
  {
    Runtime runtime({.workers = 1});
    batch = runtime.group({.name = std::string("batch"), .shares = 100});
    CHECK(runtime.default_group().name() == "default");
    CHECK(runtime.default_group().shares() == 1000);
    CHECK(runtime.default_group() == runtime.spawner().default_group());
    CHECK(runtime.group({.name = "batch"}) != batch);
    batch.set_shares(50);
    const Metrics metrics = runtime.metrics();
    REQUIRE(metrics.groups.size() == 3);
    CHECK(metrics.groups[1].name == "batch");
    CHECK(metrics.groups[1].shares == 50);
  }
  batch.set_shares(7);
  CHECK(batch.name() == "batch");
  CHECK(batch.shares() == 7);
}

TEST_CASE("misuse of a group is refused, and changes nothing") {
  Runtime runtime({.workers = 1, .max_tasks = 1});
  Runtime other({.workers = 1});
  CHECK_MISUSE(runtime.group({.shares = 0}), "shares are 0");
  const Group foreign = other.group({.name = "batch", .shares = 5});
  CHECK_MISUSE(foreign.set_shares(0), "shares are 0");
  CHECK(foreign.shares() == 5);
  CHECK_MISUSE(Group().set_shares(1), "empty");
  CHECK_MISUSE(current_group(), "no runtime");

  Task<Group> work = own_group();
  CHECK_MISUSE(runtime.spawn(std::move(work), {.group = foreign}), "\"batch\" belongs to another runtime");
  CHECK_MISUSE(runtime.spawn(own_group(), {.group = other.default_group()}), "another runtime");
  // NOLINTNEXTLINE(bugprone-use-after-move): work that is refused is not moved from
  CHECK(block_on(runtime.spawn(std::move(work))) == runtime.default_group());

  Group last;
  while (runtime.metrics().groups.size() < GroupOptions::most_groups) last = runtime.group({});
  CHECK_MISUSE(runtime.group({}), "at most 256 groups");
  CHECK(block_on(runtime.spawn(own_group(), {.group = last})) == last);
}

TEST_CASE("spawns, scopes, task sets, fibers, forks and blocked calls inherit the group, unless told otherwise") {
  on_each_runtime([](Runtime& runtime) {
    const Group batch = runtime.group({.name = "batch"});
    const Group standard = runtime.default_group();
    Runtime other({.workers = 1});
    const auto in_batch = [&]() -> Task<> {
      const Group group = co_await own_group();
      CHECK(group == batch);
    };
    const auto parent = [&]() -> Task<> {
      co_await spawn(in_batch());
      co_await runtime.spawn(in_batch());
      co_await block_in_place([&] { return spawn(in_batch()); });
      co_await parallel(in_batch(), in_batch(), in_batch());
      co_await spawn(fiber([&] { wait(spawn(in_batch())); }));
      TaskSet<void> set;
      set.spawn(in_batch());
      co_await set.next();
      auto children = scope([&](Scope& inside) -> Task<> {
        inside.spawn(in_batch());
        std::jthread([&] { inside.spawn(in_batch()); }).join();
        co_return;
      });
      co_await children;

      Group group = co_await spawn(own_group(), {.group = standard});
      CHECK(group == standard);
      group = co_await other.spawn(own_group());
      CHECK(group == other.default_group());
    };
    block_on(runtime.spawn(parent(), {.group = batch}));
  });
}

TEST_CASE("a stolen fork stays in its group") {
  Runtime runtime({.workers = 2});
  const Group batch = runtime.group({});
  std::latch stolen(1);
  const auto stuck = [&]() -> Task<> {
    stolen.wait();
    co_return;
  };
  const auto fork = [&]() -> Task<Group> {
    stolen.count_down();
    co_return current_group();
  };
  CHECK(std::get<1>(block_on(runtime.spawn(parallel(stuck(), fork()), {.group = batch}))) == batch);
}

TEST_CASE("a wake never changes a task's group, and a shutdown cancels the tasks of every group") {
  on_each_runtime([](Runtime& runtime) {
    const auto relay = [](Group group, Receiver<int> in, Sender<int> out) -> Task<> {
      for (;;) {
        const std::optional<int> item = co_await in.recv();
        REQUIRE(current_group() == group);
        if (!item) co_return;
        static_cast<void>(co_await out.send(*item + 1));
      }
    };
    auto [first, end] = channel<int>(1);
    for (unsigned shares = 1; shares <= 5; ++shares) {
      const Group group = runtime.group({.shares = shares});
      auto [out, next] = channel<int>(1);
      runtime.spawn(relay(group, std::exchange(end, std::move(next)), std::move(out)), {.group = group});
      runtime.spawn(sleep(1h), {.group = group});
    }
    for (int item = 0; item < 200; ++item) {
      block_on(first.send(item)).value();
      CHECK(block_on(end.recv()) == item + 5);
      if (item % 50 == 0) CHECK(runtime.dump().tasks == 10);
    }
  });
}

// A pause of the machine is charged to whichever group it hits, and is paid back later, so the ratio gets there in the
// end. Shares that did not hold would leave it to the watchdog.
TEST_CASE("two busy groups get time in the ratio of their shares, whatever their tasks and polls") {
  struct Shape {
    int tasks;
    std::chrono::microseconds poll;
  };
  for (const std::size_t workers : {1, 2}) {
    for (const auto& [big, small] : {std::pair<Shape, Shape>{{2, 1us}, {200, 1000us}}, {{200, 500us}, {1, 0us}}}) {
      std::atomic<long> polls = 0;
      Runtime runtime({.workers = workers});
      const Group batch = runtime.group({.shares = 100});
      for (int task = 0; task < big.tasks; ++task) runtime.spawn(keep_busy(big.poll, polls));
      for (int task = 0; task < small.tasks; ++task) runtime.spawn(keep_busy(small.poll, polls), {.group = batch});
      double ratio = 0;
      eventually([&] {
        std::this_thread::sleep_for(10ms);
        const std::vector<GroupMetrics> groups = runtime.metrics().groups;
        ratio = 1.0 * groups[0].run_time / std::max<std::chrono::nanoseconds>(groups[1].run_time, 1ns);
        return groups[1].run_time > 25ms && ratio > 8.5 && ratio < 11.5;
      });
      CHECK(ratio == doctest::Approx(10).epsilon(0.15));
    }
  }
}

TEST_CASE("a group that is alone keeps every worker, however few its shares") {
  std::latch all_run(4);
  Runtime runtime({.workers = 4});
  const Group batch = runtime.group({.shares = 1});
  const auto meet = [&]() -> Task<> {
    all_run.arrive_and_wait();
    co_return;
  };
  for (int task = 0; task < 4; ++task) runtime.spawn(meet, {.group = batch});
  runtime.run();
  CHECK(runtime.metrics().groups.at(0).run_time == 0ns);
  CHECK(runtime.metrics().groups.at(1).run_time > 0ns);
}

TEST_CASE("a request goes ahead of a backlog in a batch group, even of tasks that wake each other") {
  std::atomic<long> polls = 0;
  Event asked;
  long asked_at = 0;
  Runtime runtime({.workers = 1});
  const Group batch = runtime.group({.shares = 100});
  const auto job = [&]() -> Task<> {
    std::this_thread::sleep_for(200us);
    if (++polls == 50) {
      asked_at = polls;
      asked.set();
    }
    co_return;
  };
  JoinHandle<long> request = runtime.spawn([&]() -> Task<long> {
    for (int count = 0; count < 1000; ++count) spawn(job, {.group = batch});
    co_await asked.wait();
    co_return polls - asked_at;
  });
  CHECK(block_on(request) == 0);
}

}  // namespace
}  // namespace rouse::test
