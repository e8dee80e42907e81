// Children that are tasks of their own: scope, TaskSet, and the task-locals that they do or do not inherit.
#include <array>
#include <functional>
#include <latch>
#include <optional>
#include <system_error>
#include <thread>

#include "flow/steps.hpp"
#include "support/resting.hpp"

namespace rouse::test {
namespace {

using Body = std::function<Task<int>(Scope&)>;

Task<int> scoped(Body body) { return as_task(scope(std::move(body))); }

Task<int> multiply(Scope children, int depth, std::atomic<int>& count, Census& census, Census::Token) {
  for (int i = 0; i < 2 && depth > 0; ++i) children.spawn(multiply(children, depth - 1, count, census, census.token()));
  co_return co_await count_up(count);
}

Task<int> meet(std::latch& meeting) {
  meeting.arrive_and_wait();
  co_return 0;
}

TEST_CASE("a scope ends only once its children, and those that they spawn, are destroyed") {
  on_each_runtime([](Runtime& runtime) {
    std::atomic<int> count = 0;
    Census census;
    CHECK(runtime.block_on(scoped([&](Scope& children) {
      children.spawn(multiply(children, 7, count, census, census.token()));
      return value(7);
    })) == 7);
    CHECK(count == 255);
    CHECK(census.destroyed() == 255);
  });
}

TEST_CASE("a scope's children run at the same time") {
  Runtime runtime({.workers = 3});
  std::latch meeting(3);
  runtime.block_on(scoped([&](Scope& children) {
    for (int i = 0; i < 3; ++i) children.spawn(meet(meeting));
    return value(0);
  }));
  CHECK(meeting.try_wait());
}

TEST_CASE("the first exception cancels the body and the children, and later ones go to the handler") {
  for (const bool body_throws : {false, true}) {
    Unhandled unhandled;
    Runtime runtime({.workers = 2, .on_unhandled_exception = unhandled.handler()});
    Census census;
    const Lingering slow;
    const Gate trigger;
    auto handle = runtime.spawn(scoped([&](Scope& children) {
      Task<int> thrower = fail_after(trigger, "first");
      Task<int> bystander = forever(census.token());
      children.spawn(linger(slow), {.name = "slow"});
      children.spawn(std::move(body_throws ? bystander : thrower));
      return std::move(body_throws ? thrower : bystander);
    }));
    slow.block_until_polled();
    trigger.open();
    slow.block_until_draining();
    block_until_threads_rest("rouse-");
    CHECK(!handle.is_finished());
    slow.fail("second");
    CHECK_THROWS_WITH(block_on(handle), "first");
    CHECK(census.destroyed() == 1);
    CHECK(unhandled.messages() == Strings{"slow: second"});
  }
}

TEST_CASE("a server's scope survives an isolated failure, and can give its clients a grace period") {
  Unhandled unhandled;
  Runtime runtime({.workers = 2, .on_unhandled_exception = unhandled.handler()});
  Census census;
  const Gate patient;
  CHECK(runtime.block_on(scoped([&](Scope& clients) -> Task<int> {
    clients.spawn(after(patient, 0));
    clients.spawn_isolated(failing("bad request"), {.name = "client"});
    while (clients.size() > 1) co_await yield_now();
    patient.open();
    co_await join(clients.idle(), clients.idle());
    CHECK(clients.size() == 0);

    clients.spawn(forever(census.token()));
    const Result<void> in_time = co_await timeout(1ms, clients.idle());
    CHECK(!in_time);
    clients.cancel();
    clients.spawn(failing("a child spawned after cancel() never starts"));
    co_return 7;
  })) == 7);
  CHECK(census.destroyed() == 1);
  CHECK(unhandled.messages() == Strings{"client: bad request"});
}

Task<Census::Token> give(Census::Token token) { co_return token; }

TEST_CASE("a finished child holds nothing, not even its result, while the scope goes on") {
  on_each_runtime([](Runtime& runtime) {
    Census census;
    runtime.block_on(scoped([&](Scope& children) -> Task<int> {
      for (int round = 1; round <= 100; ++round) {
        children.spawn(give(census.token()));
        co_await children.idle();
        CHECK(census.destroyed() == round);
      }
      co_return 0;
    }));
  });
}

// Under AddressSanitizer the pool is bypassed, and has no footprint to measure.
TEST_CASE("a scope's memory does not grow with the children that have finished" * doctest::skip(under_asan)) {
  static constexpr std::size_t children_in_all = under_tsan ? 40'000 : 200'000;
  Runtime runtime({.workers = 2});
  runtime.block_on(scoped([](Scope& children) -> Task<int> {
    const std::size_t before = detail::pool_footprint();
    for (std::size_t round = 0; round < children_in_all / 100; ++round) {
      for (int i = 0; i < 100; ++i) children.spawn_isolated(value(i));
      co_await children.idle();
    }
    CHECK(detail::pool_footprint() < before + 2'000'000);  // This is less than one task for each child.
    co_return 0;
  }));
}

TEST_CASE("a cancelled scope waits for its children, and gives its result only if none was cut short") {
  for (const bool child_finishes : {false, true}) {
    Runtime runtime({.workers = 2});
    const Lingering child;
    const Gate body;
    body.open();
    auto handle = runtime.spawn(scoped([&](Scope& children) {
      children.spawn(linger(child));
      return after(body, 7);
    }));
    child.block_until_polled();
    handle.cancel();
    child.block_until_draining();
    block_until_threads_rest("rouse-");
    CHECK(!handle.is_finished());
    if (child_finishes) {
      child.finish(0);
      CHECK(block_on(handle) == 7);
    } else {
      child.let_go();
      CHECK_THROWS_AS(block_on(handle), Cancelled);
    }
  }
}

Task<int> note_if_off_the_workers(std::atomic<bool>& noted) {
  if (!on_worker()) noted = true;
  co_return 0;
}

TEST_CASE("a child that an outside thread spawns during ~Runtime runs on a worker, and can be cancelled") {
  std::atomic<bool> has_closed = false;
  std::optional<Runtime> runtime(RuntimeOptions{.workers = 2});
  const Spawner spawner = runtime->spawner();
  std::optional<Scope> kept;
  const Gate body;
  auto handle = spawner.spawn(shield(scoped([&](Scope& children) {
    kept = children;
    return after(body, 7);
  })));
  body.block_until_polled();
  const std::jthread destroyer([&] { runtime.reset(); });
  eventually([&] {
    spawner.spawn(finally(value(0), note_if_off_the_workers(has_closed)));
    return has_closed.load();
  });

  const Gate never;
  kept->spawn(after(never, 0));
  never.block_until_polled();
  kept->cancel();
  body.open();
  CHECK(block_on(handle) == 7);
}

TEST_CASE("a scope and a task-local's binding can be cancelled at any stage") {
  check_cancellation_at_each_stage([](Task<int> a, Task<int> b) {
    static const TaskLocal<int> local;
    return local.with(1, scope([a = std::move(a), b = std::move(b)](Scope&) mutable { return std::move(a); }));
  });
}

TEST_CASE("misuse of a scope says what is wrong") {
  Runtime runtime({.workers = 1, .max_tasks = 1});
  std::optional<Scope> kept;
  runtime.block_on(scoped([&](Scope& children) {
    kept = children;
    children.spawn(value(0));
    CHECK_THROWS_AS(children.spawn(value(0)), std::system_error);
    CHECK(children.size() == 1);
    return value(0);
  }));
  CHECK_MISUSE(kept->spawn(value(0)), "a scope that has ended");
  block_on(kept->idle());

  const Body waits_for_itself = [](Scope& children) {
    children.spawn(children.idle());
    return value(0);
  };
  CHECK_MISUSE(Runtime({.workers = 1}).block_on(scoped(waits_for_itself)), "awaited idle()");
  CHECK_MISUSE(block_on(scoped(waits_for_itself)), "no runtime");
}

TEST_CASE("cancel() from another thread just as a scope finishes gives one outcome, and destroys everything once") {
  Runtime runtime({.workers = 2});
  Census census;
  int finished = 0;
  int cancelled = 0;
  // The rounds go on until each side has won at least once, or the test might not have raced at all.
  for (int round = 0; round < scaled(5000) || finished == 0 || cancelled == 0; ++round) {
    const Gate gate;
    auto handle = runtime.spawn(scoped([&](Scope& children) {
      children.spawn(after(gate, 0, census.token()));
      return value(7);
    }));
    gate.block_until_polled();
    gate.open();
    for (int delay = round % 8; delay > 0; --delay) std::this_thread::yield();
    handle.cancel();
    try {
      const int result = block_on(handle);
      CHECK(result == 7);
      ++finished;
    } catch (const Cancelled&) {
      ++cancelled;
    }
    REQUIRE(census.alive() == 0);
  }
}

TEST_CASE("a TaskSet gives results in the order of completion, and a cancelled next() loses none") {
  Runtime runtime({.workers = 2});
  TaskSet<int> set(runtime.spawner());
  CHECK(!block_on(set.next()));
  const std::array<Gate, 3> gates;
  set.spawn(after(gates[0], 0));
  set.spawn(fail_after(gates[1], "second"));
  set.spawn(after(gates[2], 2));
  set.spawn(forever());

  Poller task;
  auto given_up = set.next();
  CHECK(task.poll(given_up).is_pending());
  gates[2].open();
  eventually([&] { return task.wakes() == 1; });
  CHECK(task.cancel(given_up));
  gates[1].open();
  CHECK(block_on(set.next()) == 2);
  CHECK_THROWS_WITH(block_on(set.next()), "second");
  gates[0].open();
  CHECK(block_on(set.next()) == 0);
  CHECK(set.size() == 1);
  set.cancel();
  CHECK_THROWS_AS(block_on(set.next()), Cancelled);
  CHECK(set.empty());

  TaskSet<> homeless;
  CHECK_MISUSE(homeless.spawn(Gate()), "TaskSet::spawn()");
  CHECK(!block_on(homeless.next()));
}

TEST_CASE("destroying a TaskSet cancels its tasks, and reports the exceptions that were not taken") {
  Unhandled unhandled;
  Runtime runtime({.workers = 1, .on_unhandled_exception = unhandled.handler()});
  Census census;
  const Lingering slow;
  {
    TaskSet<int> set(runtime.spawner());
    set.spawn(failing("early"));
    runtime.block_on(value(0));
    set.spawn(forever(census.token()));
    set.spawn(linger(slow));
    slow.block_until_polled();
  }
  slow.block_until_draining();
  slow.fail("late");
  runtime.run();
  CHECK(census.destroyed() == 1);
  CHECK(unhandled.messages() == Strings{"early", "late"});
}

const TaskLocal<int> request;
const TaskLocal<int> user;

Task<int> current_request() {
  co_await yield_now();
  co_return request.get() ? *request.get() : -1;
}

Task<int> check_request(int expected) {
  const int found = co_await current_request();
  CHECK(found == expected);
  co_return found;
}

Task<int> request_after(Gate gate) {
  co_await gate;
  co_return co_await current_request();
}

Task<int> open_and_read(Gate gate) {
  gate.open();
  co_return co_await current_request();
}

TEST_CASE("a task-local follows children and forks, but not spawn, and the innermost binding wins") {
  on_each_runtime([](Runtime& runtime) {
    runtime.block_on(
        request.with(1, scoped([](Scope& children) -> Task<int> {
                       children.spawn(check_request(1));
                       co_await spawn(check_request(-1));
                       co_await user.with(5, check_request(1));
                       co_await join(request.with(2, check_request(2)), check_request(1));
                       const Gate gate;  // The first fork waits for the second, which therefore becomes a task.
                       const auto forks = co_await parallel(request_after(gate), open_and_read(gate));
                       CHECK(forks == std::tuple(1, 1));
                       co_return 0;
                     })));
    runtime.block_on(check_request(-1));
  });
}

}  // namespace
}  // namespace rouse::test
