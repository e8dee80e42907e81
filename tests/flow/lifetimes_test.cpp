// A value that nobody can reach is destroyed, and a cancellation by a shutdown is not reported as a failure.
#include <memory>
#include <optional>
#include <vector>

#include "flow/steps.hpp"
#include "support/gate.hpp"

namespace rouse::test {
namespace {

struct Relay {
  TaskLocal<Census::Token> odd;
  TaskLocal<Census::Token> even;
  TaskLocal<int> outermost;
  Census values;
  int most_alive = 0;

  Task<> run(Scope scope, int left) {
    most_alive = std::max(most_alive, values.alive());
    CHECK(*outermost.get() == 7);
    if (left > 0) scope.spawn((left % 2 == 0 ? even : odd).with(values.token(), run(scope, left - 1)));
    co_return;
  }
};

TEST_CASE("tasks that each bind a task-local and start the next keep only the values that can be seen") {
  Relay relay;
  Runtime runtime({.workers = 1});
  runtime.block_on(relay.outermost.with(7, scope([&](Scope& all) { return relay.run(all, 1000); })));
  // The three are the visible values of `odd` and `even`, and the value that the task's own binding hides.
  CHECK(relay.most_alive == 3);
  CHECK(relay.values.destroyed() == 1000);
}

TEST_CASE("of two task-locals that a child holds last, the inner one is destroyed first") {
  std::string order;
  const auto noting = [&](char name) { return std::shared_ptr<void>(nullptr, [&, name](void*) { order += name; }); };
  const TaskLocal<std::shared_ptr<void>> outer;
  const TaskLocal<std::shared_ptr<void>> inner;
  Runtime({.workers = 1}).block_on(scope([&](Scope& children) {
    const auto start_child = [&](Context&) -> Poll<> { return children.spawn(yield_now()), ready; };
    return outer.with(noting('o'), inner.with(noting('i'), poll_fn(start_child)));
  }));
  CHECK(order == "io");
}

TEST_CASE("a long list of different task-locals is destroyed without recursion") {
  const auto first = std::make_shared<detail::LocalBinding>(nullptr, nullptr);
  std::shared_ptr<const detail::LocalBinding> list = first;
  for (int i = 0; i < 300'000; ++i) {
    const auto added = std::make_shared<detail::LocalBinding>(nullptr, nullptr);
    added->outer = std::exchange(list, added);
  }
  list.reset();
  CHECK(first.use_count() == 1);
}

TEST_CASE("a callback's value goes with its future, although a copy of the callback lives on") {
  for (const bool comes_late : {false, true}) {
    Census census;
    std::optional<Completion<Census::Token>> kept;
    {
      auto future = from_callback<Census::Token>([&](const Completion<Census::Token>& done) { kept = done; });
      CHECK(Poller().poll(future).is_pending());
      if (!comes_late) CHECK((*kept)(census.token()));
    }
    if (comes_late) CHECK((*kept)(census.token()));
    CHECK(census.destroyed() == 1);
  }
}

TEST_CASE("only a scope's own child is refused its idle()") {
  Runtime runtime({.workers = 1});
  runtime.block_on(scope([](Scope& outer) -> Task<> {
    outer.spawn(scope([outer](Scope& inner) -> Task<> {
      inner.spawn(yield_now());
      co_await inner.idle();
      Scope::Idle own = outer.idle();
      CHECK_MISUSE(static_cast<void>(Poller().poll(own)), "would wait for that child itself");
    }));
    co_return;
  }));
}

TEST_CASE("a scope's idle() that is moved after a poll waits again, and its old place is forgotten") {
  Runtime runtime({.workers = 1});
  runtime.block_on(scope([](Scope& children) -> Task<> {
    const Gate gate;
    children.spawn(gate.wait());
    Poller before_move;
    Poller after_move;
    Scope::Idle first = children.idle();
    CHECK(before_move.poll(first).is_pending());
    Scope::Idle second(std::move(first));
    CHECK(after_move.poll(second).is_pending());

    gate.open();
    co_await children.idle();
    CHECK(before_move.wakes() == 0);
    CHECK(after_move.wakes() == 1);
    CHECK(after_move.poll(second).is_ready());
  }));
}

/// This task is under way when the runtime shuts down, and then gets `Cancelled` from a task that the shutdown has
/// cancelled.
Task<> await_cancelled_task(std::atomic<int>& started) {
  JoinHandle<int> handle = spawn(forever());
  ++started;
  co_await handle;
}

TEST_CASE("the Cancelled that a shutdown brings to a task's waiter is not reported, but other exceptions are") {
  Unhandled unhandled;
  std::atomic<int> started = 0;
  JoinHandle<> outlives_runtime;
  {
    Runtime runtime({.workers = 2, .on_unhandled_exception = unhandled.handler()});
    runtime.spawn(shield(await_cancelled_task(started)));
    outlives_runtime = runtime.spawn(shield(await_cancelled_task(started)));
    runtime.spawn(join(shield(await_cancelled_task(started)), shield(await_cancelled_task(started))));
    runtime.spawn(scope([&](Scope& children) -> Task<> {
      children.spawn_isolated(shield(await_cancelled_task(started)));
      co_return;
    }));
    runtime.spawn(finally(forever(), failing("in clean-up")));
    eventually([&] { return started == 5; });
  }
  outlives_runtime = {};
  CHECK(unhandled.messages() == Strings{"in clean-up"});

  started = 0;
  simulate(1, [&]() -> Task<> {
    spawn(shield(await_cancelled_task(started)));
    while (started == 0) co_await yield_now();
  });
}

TEST_CASE("Cancelled is not reported from a blocking call that the shutdown has left behind") {
  Unhandled unhandled;
  auto alive = std::make_shared<int>();
  const std::weak_ptr<int> handler_is_alive = alive;
  {
    Runtime runtime({.workers = 1,
                     .on_unhandled_exception = [alive = std::move(alive), collect = unhandled.handler()](
                                                   const UnhandledException& one) { collect(one); }});
    runtime.spawn(spawn_blocking(abandonable, [handle = runtime.spawn(forever())]() mutable { block_on(handle); }));
    eventually([&] { return runtime.metrics().blocking.running == 1; });
  }
  eventually([&] { return handler_is_alive.expired(); });
  CHECK(unhandled.messages().empty());
}

TEST_CASE("a Cancelled from before the shutdown is reported, even if its handle is dropped afterwards") {
  Unhandled unhandled;
  JoinHandle<> handle;
  {
    Runtime runtime({.workers = 1, .on_unhandled_exception = unhandled.handler()});
    handle = runtime.spawn([]() -> Task<> {
      JoinHandle<int> child = spawn(forever());
      child.cancel();
      co_await child;
    });
    runtime.run();
  }
  handle = {};
  CHECK(unhandled.messages() == Strings{"the task was cancelled"});
}

}  // namespace
}  // namespace rouse::test
