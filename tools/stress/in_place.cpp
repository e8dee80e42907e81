#include <pthread.h>

#include <thread>

#include "scenario.hpp"

namespace stress {
namespace {

using rouse::Task;

struct Thrown {
  int number;
};

Task<int> give_back(int number, Tally::Token, Random random) {
  co_await random_pause(random);
  co_return number;
}

/// Blocks until another task has run, which on a runtime of one worker takes another thread.
void block_for_a_task(Tally& tally, Random& random) {
  const int number = random.below(1000);
  const bool throws = random.one_in(4);
  const rouse::Group group = rouse::current_group();
  const pthread_t thread = pthread_self();
  rouse::JoinHandle<int> other = rouse::spawn(give_back(number, tally.token(), random.fork()));
  const auto block = [&] {
    require(pthread_equal(pthread_self(), thread) != 0, "block_in_place calls its function on the same thread");
    if (random.one_in(4)) block_for_a_task(tally, random);
    if (random.one_in(4)) rouse::block_on(rouse::sleep(random.up_to(200us)));
    if (random.one_in(2)) {
      while (!other.is_finished()) std::this_thread::sleep_for(20us);
    }
    const int answer = rouse::block_on(other);
    return throws ? throw Thrown{answer} : answer;
  };
  try {
    require(rouse::block_in_place(block) == number && !throws, "block_in_place gives its function's result");
  } catch (const Thrown& thrown) {
    require(throws && thrown.number == number, "block_in_place throws its function's exception");
  }
  require(rouse::current_group() == group, "a task keeps its group across block_in_place");
}

Task<> block_between_pauses(Tally& tally, Random random) {
  const Tally::Token token = tally.token();
  co_await random_pause(random);
  block_for_a_task(tally, random);
  co_await random_pause(random);
}

Task<int> block_in_forks(int leaves, Tally& tally, Random random) {
  if (leaves == 1) {
    if (random.one_in(4)) co_await block_between_pauses(tally, random.fork());
    co_return 1;
  }
  const Random other = random.fork();
  const auto [a, b] = co_await rouse::parallel(block_in_forks(leaves / 2, tally, other),
                                               block_in_forks(leaves - leaves / 2, tally, random));
  co_return a + b;
}

Task<> block_somewhere(Tally& tally, Random random) {
  const int choice = random.below(3);
  if (choice == 0) {
    co_await block_between_pauses(tally, random.fork());
  } else if (choice == 1) {
    co_await rouse::fiber([&] {
      block_for_a_task(tally, random);
      rouse::wait(random_pause(random));
      block_for_a_task(tally, random);
    });
  } else {
    const int leaves = 2 + random.below(20);
    const int counted = co_await block_in_forks(leaves, tally, random.fork());
    require(counted == leaves, "each fork runs once, although its siblings block");
  }
}

Task<> block_until_cancelled(Tally::Token, std::atomic<int>& owed_clean_ups, Random random) {
  const auto block = [&] {
    rouse::block_in_place([&] {
      if (random.one_in(2)) return std::this_thread::sleep_for(random.up_to(300us));
      rouse::block_on(rouse::sleep(random.up_to(300us)));
    });
  };
  const auto work = [&]() -> Task<> {
    for (;;) {
      block();
      co_await rouse::yield_now();
    }
  };
  const auto clean_up = [&]() -> Task<> {
    co_await random_pause(random);
    block();
    --owed_clean_ups;
  };
  ++owed_clean_ups;
  co_await rouse::finally(work, clean_up);
}

/// Never ends, and its drain has to wait: for its own clean-up, a scope's children, forks or a blocking call.
Task<> slow_to_drain(int depth, Tally& tally, Random random) {
  const Tally::Token token = tally.token();
  const int choice = random.below(depth == 0 ? 2 : 5);
  const auto below = [&] { return slow_to_drain(depth - 1, tally, random.fork()); };
  if (choice == 0) {
    // Only the end of the clean-up releases this token, so the token shows whether the clean-up was skipped.
    Tally* const owed = tally.token().release();
    const auto clean_up = [&]() -> Task<> {
      co_await rouse::sleep(random.up_to(100us));
      const Tally::Token paid(owed);
    };
    co_await rouse::finally(rouse::sleep(1h), clean_up);
  } else if (choice == 1) {
    co_await rouse::spawn_blocking([&] {
      const Tally::Token running = tally.token();
      spin_for(100us);
    });
  } else if (choice == 2) {
    co_await rouse::scope([&](rouse::Scope& scope) -> Task<> {
      for (int left = random.below(4); left >= 0; --left) scope.spawn(below());
      co_return;
    });
  } else if (choice == 3) {
    co_await rouse::parallel(below(), below());
  } else {
    co_await rouse::fiber([&] { rouse::wait(below()); });
  }
  co_await rouse::sleep(1h);
}

/// Lends a future to a wait, and so destroys that future undrained, whether this task returns, throws or is cancelled.
Task<> drop_undrained(bool throws, Tally& tally, Random random) {
  Task<> lent = slow_to_drain(random.below(3), tally, random.fork());
  static_cast<void>(co_await rouse::timeout(random.up_to(500us), rouse::borrow(lent)));
  if (throws) throw Thrown{};
}

Task<> drop_somewhere(Random random) {
  Tally tally;
  const rouse::Duration patience = random.one_in(3) ? random.up_to(500us) : 1h;
  const auto drop = [&] { return drop_undrained(random.one_in(4), tally, random.fork()); };
  // Only one fork throws, since a second exception would go to the handler of unhandled exceptions.
  const auto in_forks = [&] { return rouse::parallel(drop(), drop_undrained(false, tally, random.fork())); };
  const int choice = random.below(3);
  try {
    if (choice == 0) static_cast<void>(co_await rouse::timeout(patience, drop()));
    if (choice == 1) static_cast<void>(co_await rouse::timeout(patience, rouse::fiber([&] { rouse::wait(drop()); })));
    if (choice == 2) static_cast<void>(co_await rouse::timeout(patience, in_forks()));
  } catch (const Thrown&) {
    require(tally.is_empty(), "a future that an exception destroys has been drained");
  }
  require(tally.is_empty(), "a future that is destroyed has been drained");
}

}  // namespace

void blocking_in_place(ScenarioArgs args) {
  const rouse::Group group = args.runtime.group({.name = "in place"});
  run_tasks(args, 1 + args.random.below(8), [&](int, Random random) -> Task<> {
    for (int i = 0; i < 5; ++i) {
      const rouse::Duration patience = random.one_in(4) ? random.up_to(500us) : 1h;
      const rouse::Group chosen = random.one_in(2) ? group : rouse::Group();
      static_cast<void>(co_await rouse::spawn(rouse::timeout(patience, block_somewhere(args.tally, random.fork())),
                                              {.group = chosen}));
    }
    const std::size_t blocked = rouse::block_in_place([&] { return args.runtime.metrics().blocked_in_place; });
    require(blocked > 0, "the metrics count a thread that is blocked in place");
  });
}

void shutdown_while_blocked(ScenarioArgs args) {
  Tally tally;
  std::atomic<int> owed_clean_ups = 0;
  {
    std::jthread outsider;
    rouse::Runtime runtime({.workers = args.runtime.workers()});
    outsider = std::jthread([&, spawner = runtime.spawner(), random = args.random.fork()]() mutable {
      for (int i = 0; i < 10; ++i) {
        spawner.spawn(block_until_cancelled(tally.token(), owed_clean_ups, random.fork()));
        std::this_thread::sleep_for(random.up_to(500us));
      }
    });
    std::this_thread::sleep_for(args.random.up_to(4ms));
    if (args.random.one_in(2)) runtime.shutdown(args.random.up_to(1ms));
  }
  require(tally.is_empty(), "a shutdown destroys every task that was blocked in place");
  require(owed_clean_ups == 0, "a shutdown runs each clean-up that blocks in place");
}

void undrained_futures(ScenarioArgs args) {
  run_tasks(args, 1 + args.random.below(8), [](int, Random random) -> Task<> {
    for (int i = 0; i < 5; ++i) co_await drop_somewhere(random.fork());
  });
}

}  // namespace stress
