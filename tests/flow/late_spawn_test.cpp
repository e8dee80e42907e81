// The clean-up of a task that is spawned after its runtime, or its simulation, has ended.
#include <atomic>
#include <functional>
#include <thread>

#include "flow/steps.hpp"

namespace rouse::test::late {
namespace {

/// Runs `clean_up` in a late spawn of each kind of scheduler, and checks that it has ended when the spawn returns.
void spawn_late(const std::function<Task<>(const Spawner&)>& clean_up) {
  const auto own_spawner = []() -> Task<Spawner> { co_return current_spawner(); };
  // In the loop's own range, C++23 would keep the runtime alive.
  const std::array spawners{Runtime({.workers = 1}).spawner(), simulate(1, own_spawner)};
  for (const Spawner& closed : spawners) {
    bool has_ended = false;
    JoinHandle<int> handle = closed.spawn(finally(value(0), [&]() -> Task<> {
      co_await clean_up(closed);
      has_ended = true;
    }));
    CHECK(has_ended);
    CHECK_THROWS_AS(handle.take(), Cancelled);
  }
}

/// Each of the two parts waits for the other.
struct Meeting {
  Task<> part(std::size_t own) {
    co_await sleep(100us);
    arrived[own].set();
    co_await arrived[1 - own].wait();
    ++ended;
  }

  std::array<Event, 2> arrived;
  std::atomic<int> ended = 0;
};

TEST_CASE("the parts of a late clean-up may wait for each other, however they are started") {
  spawn_late([](const Spawner& closed) -> Task<> {
    std::array<Meeting, 4> meetings;
    auto scoped = scope([&](Scope& children) {
      children.spawn(meetings[0].part(0));
      children.spawn(meetings[0].part(1));
      return value(0);
    });
    co_await scoped;

    co_await parallel(sleep(100us), meetings[1].part(0), meetings[1].part(1));

    JoinHandle<> first = spawn(meetings[2].part(0));
    JoinHandle<> second = closed.spawn(meetings[2].part(1));
    co_await first;
    co_await second;

    TaskSet<> set;
    set.spawn(meetings[3].part(0));
    set.spawn(meetings[3].part(1));
    while (!set.empty()) co_await set.next();

    for (const Meeting& meeting : meetings) CHECK(meeting.ended == 2);
  });
}

TEST_CASE("a late scope takes a child from another thread, and a late clean-up may run fibers") {
  spawn_late([](const Spawner&) -> Task<> {
    Meeting meeting;
    auto scoped = scope([&](Scope& children) {
      children.spawn(fiber([&] { wait(meeting.part(0)); }));
      return spawn_blocking([&] { children.spawn(meeting.part(1)); });
    });
    co_await scoped;
    CHECK(meeting.ended == 2);
  });
}

TEST_CASE("a late spawn waits for the tasks that it detaches, and cancels those that are not shielded") {
  const Spawner closed = Runtime({.workers = 1}).spawner();
  Meeting meeting;
  closed.spawn(finally(value(0), [&] {
    spawn(meeting.part(0));
    spawn(meeting.part(1));
    return value(0);
  }));
  CHECK(meeting.ended == 2);

  struct SpawnsWhenDestroyed {
    void operator()(Census* census) const { spawn(forever(census->token())); }
  };
  Census census;
  closed.spawn([owner = std::unique_ptr<Census, SpawnsWhenDestroyed>(&census)] { return value(0); });
  CHECK(census.destroyed() == 1);
}

TEST_CASE("a late spawn keeps the runtime's groups and handler, and gives back its place under max_tasks") {
  Unhandled unhandled;
  Group batch;
  const Spawner closed = [&] {
    Runtime runtime({.workers = 1, .max_tasks = 2, .on_unhandled_exception = unhandled.handler()});
    batch = runtime.group({.name = "batch"});
    return runtime.spawner();
  }();
  const auto fail_in_group = []() -> Task<> {
    throw std::runtime_error(std::string(current_group().name()));
    co_return;
  };
  for (int round = 0; round < 2; ++round) {
    closed.spawn(finally(value(0), [&] { return spawn(fail_in_group); }), {.group = batch});
  }
  CHECK(unhandled.messages() == Strings{"batch", "batch"});
}

TEST_CASE("max_tasks counts a late spawn, and the tasks that its clean-up spawns") {
  const Spawner closed = Runtime({.workers = 1, .max_tasks = 2}).spawner();
  int refusals = 0;
  closed.spawn(finally(value(0), [&]() -> Task<> {
    JoinHandle<int> second = spawn(value(1));
    if (!try_spawn(value(2))) ++refusals;
    if (!closed.try_spawn(value(3))) ++refusals;
    co_await second;
    CHECK(try_spawn(value(4)).has_value());
  }));
  CHECK(refusals == 2);
}

}  // namespace
}  // namespace rouse::test::late
