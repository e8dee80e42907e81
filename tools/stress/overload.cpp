// Scenarios for what limits work: deadlines, rate limits, retries, pools and `max_tasks`.
#include <algorithm>
#include <thread>

#include "settings.hpp"

namespace stress {
namespace {

using rouse::Task;

Task<> expect_deadline(std::optional<rouse::Clock::time_point> expected, int depth, Random random) {
  co_await random_pause(random);
  require(rouse::current_deadline() == expected, "code sees the earliest deadline of the timeouts that can cancel it");
  if (depth == 0) co_return;
  const auto below = [&](std::optional<rouse::Clock::time_point> deadline) {
    return expect_deadline(deadline, depth - 1, random.fork());
  };
  const int choice = random.below(7);
  if (choice <= 1) {
    const rouse::Clock::time_point own = random.patience(1ms).after(rouse::Clock::now());
    static_cast<void>(co_await rouse::timeout_at(own, below(std::min(own, expected.value_or(own)))));
  } else if (choice == 2) {
    co_await rouse::parallel(below(expected), below(expected));
  } else if (choice == 3) {
    co_await together(below(expected), below(expected));
  } else if (choice == 4) {
    co_await rouse::fiber([&] { rouse::wait(below(expected)); });
  } else if (choice == 5) {
    co_await rouse::shield(below(std::nullopt));
  } else {
    require(rouse::block_in_place(rouse::current_deadline) == expected, "block_in_place sees its caller's deadline");
  }
}

Task<> use_deadlines(Tally&, Random random) {
  return several(16, random, [](int, Random own) { return expect_deadline(std::nullopt, 8, own); });
}

Task<> use_a_rate_limiter(Tally&, Random random) {
  constexpr int burst = 5;
  constexpr auto gap = 20us;
  const rouse::Clock::time_point start = rouse::Clock::now();
  rouse::RateLimiter limiter({.rate = 1.0s / gap, .burst = burst});
  std::atomic<int> taken = 0;
  co_await several(1 + random.below(8), random.fork(), [&](int, Random own) -> Task<> {
    for (int i = 0; i < 20; ++i) {
      const int count = 1 + own.below(burst);
      if (!own.one_in(4) || !limiter.try_acquire(count)) {
        const rouse::Result<void> served = co_await rouse::timeout(own.patience(200us), limiter.acquire(count));
        if (!served) continue;
      }
      const int so_far = taken.fetch_add(count, std::memory_order_relaxed) + count;
      require(rouse::Clock::now() >= start + (so_far - burst) * gap - 1us, "no token is given out before its time");
    }
  });
}

struct PooledConnection {
  Tally::Token token;
  bool is_in_request = false;
};

Task<> use_a_pool(Tally&, Random random) {
  constexpr int clients = 8;
  constexpr int calls_each = 10;
  const int limit = 1 + random.below(4);
  Tally open;
  std::atomic<int> attempts = 0;
  std::atomic<int> checks = 0;
  rouse::RetryBudget budget({.ratio = 0.1, .burst = 3});
  const auto connect = [&]() -> Task<rouse::Result<PooledConnection>> {
    PooledConnection connection{open.token()};
    require(open.count() <= limit, "a pool keeps to its limit");
    co_await rouse::yield_now();
    co_return connection;
  };
  const auto is_healthy = [&](PooledConnection&) -> Task<bool> {
    co_await rouse::yield_now();
    co_return checks.fetch_add(1, std::memory_order_relaxed) % 8 != 0;
  };
  rouse::ConnectionPool<PooledConnection> pool({.limit = static_cast<std::size_t>(limit), .idle_time = 300us}, connect,
                                               is_healthy);
  const auto client = [&](int, Random own) -> Task<> {
    const auto request = [&](PooledConnection& connection) -> Task<rouse::Result<void>> {
      require(!std::exchange(connection.is_in_request, true), "no connection is lent out in the middle of a request");
      co_await random_pause(own);
      if (own.one_in(3)) co_return std::errc::connection_reset;
      connection.is_in_request = false;
      co_return rouse::Result<void>();
    };
    const auto attempt = [&] {
      attempts.fetch_add(1, std::memory_order_relaxed);
      return pool.with(request);
    };
    const rouse::RetryPolicy policy{.attempts = rouse::unlimited, .initial_delay = 20us, .budget = &budget};
    for (int i = 0; i < calls_each; ++i)
      static_cast<void>(co_await rouse::timeout(own.patience(300us), rouse::retry(policy, attempt)));
  };
  const auto use_and_close = [&]() -> Task<> {
    co_await several(clients, random.fork(), client);
    require(pool.size() <= static_cast<std::size_t>(limit), "a pool counts no more connections than its limit");
    pool.close();
  };
  co_await together(use_and_close(), pool.reap());
  require(open.is_empty() && pool.size() == 0, "a closed pool has no connection");
  require(attempts <= 3 + clients * calls_each * 11 / 10, "retries keep to their budget");
}

Task<> run_within_limit(Tally& running, int limit, Random random) {
  const Tally::Token token = running.token();
  require(running.count() <= limit, "no more tasks run than max_tasks");
  // The child may be refused. It races with the outside threads for the last place.
  if (random.one_in(2)) static_cast<void>(rouse::try_spawn(run_within_limit(running, limit, random.fork())));
  co_await random_pause(random);
}

}  // namespace

void deadlines(ScenarioArgs args) { run_in_each_setting(args, use_deadlines); }
void rate_limits(ScenarioArgs args) { run_in_each_setting(args, use_a_rate_limiter); }
void pools(ScenarioArgs args) { run_in_each_setting(args, use_a_pool); }

void task_limit(ScenarioArgs args) {
  const int limit = 1 + args.random.below(20);
  Tally running;
  rouse::Runtime runtime({.workers = args.runtime.workers(),
                          .max_tasks = static_cast<std::size_t>(limit),
                          .on_unhandled_exception = fail_for_unhandled});
  const auto offer = [&](Random random) {
    for (int i = 0; i < 100; ++i) {
      Task<> work = run_within_limit(running, limit, random.fork());
      rouse::Result<rouse::JoinHandle<>> task = rouse::Errc::too_many_tasks;
      // NOLINTNEXTLINE(bugprone-use-after-move): work that is refused is not moved from
      while (!(task = runtime.try_spawn(std::move(work)))) std::this_thread::sleep_for(20us);
      if (random.one_in(4)) task->cancel();
    }
  };
  {
    const std::jthread rival(offer, args.random.fork());
    offer(args.random.fork());
  }
  runtime.run();
  for (int i = 0; i <= limit; ++i)
    require(runtime.try_spawn(rouse::sleep(1h)).has_value() == (i < limit), "each task gives its place back, once");
}

}  // namespace stress
