// Futures that are destroyed while they are under way.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <vector>

#include "flow/steps.hpp"

namespace rouse::test::undrained {
namespace {

/// Runs `test` in simulations, on runtimes of both kinds and as a late spawn. Each run must report exactly the
/// exceptions `expected`.
void everywhere(const std::function<Task<>()>& test, const Strings& expected = {}) {
  for (std::uint64_t seed = 1; seed <= 100; ++seed) {
    CAPTURE(seed);
    Unhandled unhandled;
    simulate(seed, test, {.spurious_polls = seed % 2 == 0, .on_unhandled_exception = unhandled.handler()});
    CHECK(unhandled.messages() == expected);
  }
  for (const std::size_t workers : {1, 2}) {
    CAPTURE(workers);
    Unhandled unhandled;
    Runtime({.workers = workers, .on_unhandled_exception = unhandled.handler()}).block_on(test);
    CHECK(unhandled.messages() == expected);
  }
  for (const bool use_thread_stack : {false, true}) {
    CAPTURE(use_thread_stack);
    Unhandled unhandled;
    LocalRuntime({.on_unhandled_exception = unhandled.handler(), .use_thread_stack = use_thread_stack}).block_on(test);
    CHECK(unhandled.messages() == expected);
  }
  Unhandled unhandled;
  const Spawner closed = Runtime({.workers = 1, .on_unhandled_exception = unhandled.handler()}).spawner();
  closed.spawn(finally(value(0), test));
  CHECK(unhandled.messages() == expected);
}

/// Work that waits until its future is about to be destroyed, and then needs several more polls.
class Job {
 public:
  explicit Job(int parts = 1) : parts_(parts) {}

  Task<int> run() {
    ++started_;
    co_await released_.wait();
    co_await sleep(100us);
    co_return ++finished;
  }

  /// Polls `future` until every part has begun, and leaves it under way.
  template <class F>
  Task<> begin(F& future) {
    auto until_started = poll_fn([&](Context& cx) -> Poll<> {
      CHECK(future.poll(cx).is_pending());
      if (started_ == parts_) return ready;
      cx.waker().wake_by_ref();
      return pending;
    });
    co_await until_started;
    CHECK(finished == 0);  // A part on another worker may finish at any time after its release.
    released_.set();
  }

  /// Begins `future`, destroys it, and checks that every part has finished by then.
  template <class F>
  Task<> drop(F future) {
    {
      F dropped = std::move(future);
      co_await begin(dropped);
    }
    CHECK(finished == parts_);
  }

  Task<int> shielded() { return as_task(shield(run())); }

  std::atomic<int> finished = 0;

 private:
  int parts_;
  std::atomic<int> started_ = 0;
  Event released_;
};

/// Two shielded tasks, neither of which can finish unless the other is polled too.
class Pair : public Job {
 public:
  Pair() : Job(2) {}
  Task<int> part(std::size_t own) { return as_task(shield(meet(own))); }

 private:
  Task<int> meet(std::size_t own) {
    co_await run();
    arrived_[own].set();
    co_await arrived_[1 - own].wait();
    co_return 0;
  }

  std::array<Event, 2> arrived_;
};

template <class F>
Task<> await_temporary(F future) {
  static_cast<void>(co_await std::move(future));
}

/// A user's combinator that knows nothing of drains.
struct Careless {
  explicit Careless(Task<int> task) : inner(std::move(task)) {}
  Poll<int> poll(Context& cx) { return inner.poll(cx); }
  Task<int> inner;
};

/// Records how much of a job had finished when this object was destroyed.
struct Witness {
  ~Witness() { seen = job.finished; }
  Job& job;
  int& seen;
};

Task<> drop_each_kind() {
  Job shielded;
  co_await shielded.drop(shield(shielded.run()));

  Job cleaned;
  co_await cleaned.drop(finally(value(0), cleaned.run()));

  Job children(2);
  auto scoped = scope([&](Scope& tasks) {
    tasks.spawn(children.shielded());
    tasks.spawn(children.shielded());
    return forever();
  });
  co_await children.drop(std::move(scoped));

  Job forks(3);
  co_await forks.drop(parallel(forks.shielded(), forks.shielded(), forks.shielded()));

  Job waited;
  auto on_fiber = fiber([&] { wait(shield(waited.run())); });
  co_await waited.drop(std::move(on_fiber));

  Job wrapped;
  co_await wrapped.drop(Careless(wrapped.shielded()));
}

TEST_CASE("a shield, a finally, a scope, a parallel and a fiber are drained when they are destroyed") {
  everywhere(drop_each_kind);
}

Task<> drop_pairs() {
  Pair joined;
  co_await joined.drop(join(joined.part(0), joined.part(1)));

  Pair selected;
  co_await selected.drop(select(selected.part(0), selected.part(1)));

  Pair forked;
  co_await forked.drop(parallel(forked.part(0), forked.part(1)));

  Pair listed;
  std::vector<Task<int>> parts;
  for (const std::size_t own : {0, 1}) parts.push_back(listed.part(own));
  co_await listed.drop(join_all(std::move(parts)));

  Pair looped;
  auto loop = for_each_concurrent(std::views::iota(0U, 2U), 2, [&](unsigned own) { return looped.part(own); });
  co_await looped.drop(std::move(loop));

  Pair deep;
  co_await deep.drop(await_temporary(join(timeout(1h, deep.part(0)), timeout(1h, deep.part(1)))));
}

TEST_CASE("a combinator is drained as a whole, so its branches may wait for each other") { everywhere(drop_pairs); }

Generator<int> yield_after(Job& job) {
  const int finished = co_await shield(job.run());
  co_yield finished;
}

Task<> witness(int way, Job& job, int& seen) {
  const Witness local{job, seen};
  auto named = shield(job.run());  // A named future is only sure to be drained before the locals that precede it.
  if (way == 0) co_await shield(job.run());
  if (way == 1) co_await named;
  if (way == 2) static_cast<void>(co_await timeout(1h, job.shielded()));
}

TEST_CASE("a task's locals outlive the drain of the future that it awaits") {
  everywhere([]() -> Task<> {
    for (int way = 0; way < 3; ++way) {
      Job job;
      int seen = -1;
      co_await job.drop(witness(way, job, seen));
      CHECK_MESSAGE(seen == 1, "way ", way);
    }
  });
}

TEST_CASE("a generator is drained when it is destroyed, and a task when it is assigned to") {
  everywhere([]() -> Task<> {
    Job generated;
    {
      Generator<int> items = yield_after(generated);
      auto next = items.next();
      co_await generated.begin(next);
    }
    CHECK(generated.finished == 1);

    Job replaced;
    Task<int> task = replaced.shielded();
    co_await replaced.begin(task);
    task = value(7);
    CHECK(replaced.finished == 1);
    const int result = co_await task;
    CHECK(result == 7);
  });
}

Task<int> with_progress(Task<int> download) {
  for (;;) {
    const auto event = co_await select(borrow(download), sleep(1s));
    if (event.index() == 0) co_return std::get<0>(event);
  }
}

TEST_CASE("a task that has lent out a future can be cancelled") {
  everywhere([]() -> Task<> {
    Job job;
    auto limited = timeout(1h, with_progress(job.shielded()));
    co_await job.begin(limited);
    auto cancel = poll_fn([&](Context& cx) { return limited.poll_cancel(cx); });
    static_cast<void>(co_await cancel);
    CHECK(job.finished == 1);
  });
}

TEST_CASE("a blocking call that has begun is waited for, and its exception is reported") {
  Unhandled unhandled;
  Runtime runtime({.workers = 1, .on_unhandled_exception = unhandled.handler()});
  const Gate called;
  const Gate released;
  auto handle = runtime.spawn(with_progress(as_task(spawn_blocking([&]() -> int {
    called.open();
    block_on(released.wait());
    throw std::runtime_error("late");
  }))));
  block_on(called.wait());
  handle.cancel();
  eventually([&] { return runtime.metrics().undrained_futures == 1; });
  CHECK(runtime.block_on(value(1)) == 1);
  CHECK(!handle.is_finished());
  released.open();
  CHECK_THROWS_AS(block_on(handle), Cancelled);
  CHECK(unhandled.messages() == Strings{"late"});
}

Task<int> fail_after_job(Job& job, const char* what) {
  co_await shield(job.run());
  throw std::runtime_error(what);
}

Generator<int> fail_to_yield(Job& job) {
  co_await fail_after_job(job, "generator");
  co_yield 0;
}

TEST_CASE("every exception of such a drain goes to the handler") {
  everywhere(
      []() -> Task<> {
        Job task;
        co_await task.drop(fail_after_job(task, "task"));
        Job branches(2);
        co_await branches.drop(join(fail_after_job(branches, "branch"), fail_after_job(branches, "branch")));
        Job generated;
        Generator<int> items = fail_to_yield(generated);
        auto next = items.next();
        co_await generated.begin(next);
      },
      {"task", "branch", "branch", "generator"});
}

Task<> throw_past(Job& job) {
  Task<int> task = job.shielded();
  co_await job.begin(task);
  throw std::logic_error("past");
}

Task<> drop_in_clean_up(Job& outer, Job& inner) {
  co_await outer.run();
  co_await inner.drop(inner.shielded());
}

TEST_CASE("a future is drained during unwinding, inside another such drain, and when the budget is spent") {
  everywhere([]() -> Task<> {
    Job unwound;
    try {
      co_await throw_past(unwound);
    } catch (const std::logic_error&) {
      ++unwound.finished;
    }
    CHECK(unwound.finished == 2);

    Job outer;
    Job inner;
    co_await outer.drop(shield(drop_in_clean_up(outer, inner)));
    CHECK(inner.finished == 1);

    Job starved;
    Task<int> task = starved.shielded();
    co_await starved.begin(task);
    auto spend_and_drop = poll_fn([&](Context& cx) -> Poll<> {
      while (cx.spend_budget()) {
      }
      task = {};
      return ready;
    });
    co_await spend_and_drop;
    CHECK(starved.finished == 1);
  });
}

Task<> check_outside_fiber(Job& job) {
  co_await job.run();
  CHECK(!in_fiber());
}

TEST_CASE("a future is drained inside a fiber, whose steps cannot suspend that fiber") {
  everywhere([] {
    return as_task(fiber([] {
      Job job;
      {
        auto dropped = shield(check_outside_fiber(job));
        wait(job.begin(dropped));
      }
      CHECK(job.finished == 1);
      CHECK(in_fiber());
    }));
  });
}

TaskLocal<int> request;

Task<> read_request(Job& job, int& seen) {
  co_await job.run();
  seen = request.get() ? *request.get() : 0;
}

TEST_CASE("such a drain sees the task-locals of the future") {
  everywhere([]() -> Task<> {
    Job job;
    int seen = -1;
    co_await job.drop(request.with(7, shield(read_request(job, seen))));
    CHECK(seen == 7);
  });
}

Task<> lend_for_ever(Job& job, Gate is_lending) {
  auto lent = scope([&](Scope& tasks) {
    tasks.spawn(job.shielded());
    return forever();
  });
  co_await job.begin(lent);
  is_lending.open();
  co_await forever();
}

TEST_CASE("a shutdown drains what the cancelled tasks have lent out") {
  const auto start = [](Job& job) {
    const Gate is_lending;
    spawn(lend_for_ever(job, is_lending));
    return is_lending;
  };
  for (std::uint64_t seed = 1; seed <= 100; ++seed) {
    Job job;
    simulate(seed, [&] { return start(job); });
    CHECK(job.finished == 1);
  }
  for (const std::size_t workers : {1, 2}) {
    Job job;
    Runtime({.workers = workers}).block_on([&] { return start(job); });
    CHECK(job.finished == 1);
  }
  Job job;
  LocalRuntime().block_on([&] { return start(job); });
  CHECK(job.finished == 1);
}

TEST_CASE("without a runtime, the destructor blocks the thread") {
  Pair pair;
  block_on(pair.drop(join(pair.part(0), pair.part(1))));
}

template <class F>
Task<> await_elsewhere(F& future) {
  static_cast<void>(co_await future);
}

TEST_CASE("destroying a task drains nothing if nothing that it owns is under way") {
  Runtime runtime({.workers = 1, .max_blocking_threads = 1});
  const Gate gate;

  SUBCASE("a task that it awaits is detached") {
    std::atomic<int> count = 0;
    {
      Task<> task = await_temporary(join(runtime.spawn([&]() -> Task<> {
        co_await gate.wait();
        ++count;
      }),
                                         forever()));
      CHECK(Poller().poll(task).is_pending());
    }
    gate.open();
    runtime.run();
    CHECK(count == 1);
  }
  SUBCASE("a future that lives elsewhere is left as it is, or may be gone") {
    auto outside = std::make_unique<decltype(shield(forever()))>(shield(after(gate, 1)));
    Task<> first = await_elsewhere(*outside);
    Task<> second = await_elsewhere(*outside);
    CHECK(Poller().poll(first).is_pending());
    CHECK(Poller().poll(second).is_pending());
    first = {};
    gate.open();
    CHECK(block_on(*outside) == 1);
    outside.reset();
  }
  SUBCASE("a blocking call that is still queued is withdrawn") {
    runtime.spawn(spawn_blocking([&] { block_on(gate.wait()); }));
    gate.block_until_polled();
    runtime.block_on(poll_fn([](Context& cx) -> Poll<> {
      auto queued = as_task(spawn_blocking([] { FAIL_CHECK("a withdrawn call was made"); }));
      CHECK(queued.poll(cx).is_pending());
      return ready;
    }));
    gate.open();
  }
  CHECK(runtime.metrics().undrained_futures == 0);
}

Poll<> call_exit(Context&) { std::exit(1); }  // NOLINT(concurrency-mt-unsafe)

TEST_CASE("a future that began before exit() or fork() is not drained, and one that began afterwards is") {
  struct Static {
    ~Static() {
      endless = {};
      Job job;
      block_on(job.drop(job.shielded()));
      std::puts("destroyed");
    }
    Task<int> endless;
  };
  // The leak checker would report the frames that are given up.
  static constexpr auto leave = [] {
    std::fflush(stdout);
    std::_Exit(0);
  };

  CHECK(run_in_child([] {
          std::atexit(leave);
          static Static object{as_task(shield(forever()))};
          CHECK(Poller().poll(object.endless).is_pending());
          Runtime({.workers = 1}).block_on(poll_fn(call_exit));
        }).printed("destroyed"));

  CHECK(run_in_child([] {
          std::optional<Static> object(std::in_place);
          object->endless = as_task(shield(forever()));
          CHECK(Poller().poll(object->endless).is_pending());
          fork() == 0 ? object.reset() : static_cast<void>(::wait(nullptr));
          leave();
        }).printed("destroyed"));
}

}  // namespace
}  // namespace rouse::test::undrained
