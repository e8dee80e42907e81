#include "settings.hpp"

#include <poll.h>

#include <thread>

namespace stress {
namespace {

using rouse::Task;

void take_unless_cancelled(rouse::JoinHandle<>& task) {
  try {
    rouse::block_on(task);
  } catch (const rouse::Cancelled&) {
    require(task.is_finished(), "a task has finished when its handle throws Cancelled");
  }
}

/// A lost wake leaves this loop asleep, and so the round hangs.
void host_until_finished(rouse::LocalRuntime& local, const rouse::JoinHandle<>& task, Random& random) {
  for (pollfd watch{.fd = local.fd(), .events = POLLIN, .revents = 0}; !task.is_finished();) {
    if (poll(&watch, 1, -1) == 1) local.run_ready(random.up_to(500us));
  }
}

}  // namespace

void run_in_each_setting(ScenarioArgs& args, const Use& use) {
  Random& random = args.random;
  const rouse::Clock::time_point start = rouse::Clock::now();
  args.runtime.block_on(use(args.tally, random.fork()));
  // The other runs are cut short at a random point of a whole run's length.
  const auto length = std::chrono::ceil<std::chrono::microseconds>(rouse::Clock::now() - start);

  rouse::JoinHandle<> task = args.runtime.spawn(use(args.tally, random.fork()));
  std::this_thread::sleep_for(random.up_to(length));
  task.cancel();
  take_unless_cancelled(task);

  Tally tally;
  {
    rouse::Runtime runtime({.workers = args.runtime.workers(),
                            .on_unhandled_exception = fail_for_unhandled,
                            .use_io_uring = random.one_in(2)});
    task = runtime.spawn(use(tally, random.fork()));
    std::this_thread::sleep_for(random.up_to(length));
    if (random.one_in(2)) runtime.shutdown(0s);
  }
  take_unless_cancelled(task);
  require(tally.is_empty(), "a shutdown destroys all that a task owns");

  {
    rouse::LocalRuntime local({.on_unhandled_exception = fail_for_unhandled,
                               .use_thread_stack = random.one_in(2),
                               .use_io_uring = random.one_in(2)});
    task = local.spawn(use(tally, random.fork()));
    if (random.one_in(2)) {
      host_until_finished(local, task, random);
    } else {
      local.block_on(rouse::sleep(random.up_to(length)));
    }
  }
  take_unless_cancelled(task);
  require(tally.is_empty(), "a LocalRuntime destroys all that a task owns");
}

Task<> in_scope(std::vector<Task<>> parts) {
  co_await rouse::scope([&](rouse::Scope& scope) -> Task<> {
    for (Task<>& part : parts) scope.spawn(std::move(part));
    co_return;
  });
}

Task<> several(int count, Random random, std::function<Task<>(int, Random)> make) {
  std::vector<Task<>> parts;
  parts.reserve(count);
  for (int index = 0; index < count; ++index) parts.push_back(make(index, random.fork()));
  co_await in_scope(std::move(parts));
}

void local_runtime(ScenarioArgs args) {
  constexpr int count = 200;
  const pid_t host = gettid();
  int turns = 0;  // no lock protects this count
  rouse::Event all_have_run;
  const auto take_a_turn = [&](Random random) -> Task<> {
    co_await args.runtime.spawn(random_pause(random));
    if (random.one_in(8)) rouse::block_in_place([&] { rouse::block_on(rouse::sleep(random.up_to(100us))); });
    require(gettid() == host, "a LocalRuntime's tasks stay on its thread, whoever spawns or wakes them");
    if (++turns == count) all_have_run.set();
  };
  rouse::LocalRuntime local({.on_unhandled_exception = fail_for_unhandled});
  const std::jthread outsider([&, random = args.random.fork()]() mutable {
    for (int i = 0; i < count; ++i) {
      local.spawn(take_a_turn(random.fork()));
      spin_for(random.up_to(30us));
    }
  });
  host_until_finished(local, local.spawn(all_have_run.wait()), args.random);
}

}  // namespace stress
