#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <stdexcept>

#include <rouse/rouse.hpp>

#include "support/executors.hpp"
#include "support/manual_clock.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

struct MockConnection {
  struct CountClose {
    void operator()(std::atomic<int>* count) const noexcept { --*count; }
  };

  /// Gives the connection's number. The test fails if an earlier exchange on the connection was cut short.
  Task<Result<int>> exchange(Duration length) {
    CHECK(!std::exchange(is_in_exchange, true));
    co_await sleep(length);
    is_in_exchange = false;
    co_return number;
  }

  int number;
  std::unique_ptr<std::atomic<int>, CountClose> open;
  bool is_in_exchange = false;
};

using MockPool = ConnectionPool<MockConnection>;

/// Makes the connections of a pool, and checks that the pool keeps its limit and closes them all.
struct MockBackend {
  explicit MockBackend(const ConnectionPoolOptions& options, Duration each_step = 0s)
      : limit(static_cast<int>(options.limit)), latency(each_step) {
    pool.emplace(options, [this] { return connect(); }, [this](MockConnection& idle) { return check(idle); });
  }
  ~MockBackend() {
    pool.reset();
    CHECK(open == 0);
  }

  Task<Result<MockConnection>> connect() {
    CHECK(++open <= limit);
    MockConnection opened{.number = ++connects, .open = {&open, {}}};
    co_await sleep(latency);
    if (opened.number <= refusals) co_return std::errc::connection_refused;
    co_return std::move(opened);
  }

  Task<bool> check(MockConnection& idle) const {
    const Result<int> number = co_await idle.exchange(latency);
    if (check_throws) throw std::runtime_error("check");
    co_return *number != unhealthy;
  }

  Task<Result<int>> request(Duration length = 0s) const {
    return pool->with([length](MockConnection& connection) { return connection.exchange(length); });
  }

  const int limit;
  const Duration latency;
  int refusals = 0;   ///< This many connects fail first.
  int unhealthy = 0;  ///< The number of a connection that fails its check.
  bool check_throws = false;
  std::atomic<int> connects = 0;
  std::atomic<int> open = 0;
  std::optional<MockPool> pool;
};

TEST_CASE("a ConnectionPool refuses nonsense") {
  CHECK_MISUSE(MockBackend({.limit = 0}), "limit must be at least 1");
  CHECK_MISUSE(MockBackend({.idle_time = -1s}), "idle_time must be positive");
  const MockBackend backend({});
  MockPool::Lease lease = *block_on(backend.pool->acquire());
  lease.recycle();
  CHECK_MISUSE(static_cast<void>(*lease), "no connection");
  CHECK_MISUSE(lease.recycle(), "no connection");
}

TEST_CASE("a connection is reused only after a success") {
  MockBackend backend({.limit = 1});
  const MockPool& pool = *backend.pool;
  const auto next_number = [&] { return *block_on(backend.request()); };
  CHECK(next_number() == 1);
  CHECK(next_number() == 1);

  SUBCASE("a timeout around the call") { CHECK(block_on(timeout(1ms, backend.request(1h))).error() == Errc::elapsed); }
  SUBCASE("a timeout inside the function") {
    const auto hurried = [](MockConnection& connection) { return timeout(1ms, connection.exchange(1h)); };
    CHECK(block_on(pool.with(hurried)).error() == Errc::elapsed);
  }
  SUBCASE("an exception") {
    const auto fail = [](MockConnection&) -> Task<Result<int>> { throw std::runtime_error("request"); };
    CHECK_THROWS_WITH(static_cast<void>(block_on(pool.with(fail))), "request");
  }
  SUBCASE("a lease that is dropped") { CHECK(block_on(pool.acquire()).has_value()); }
  SUBCASE("a lease that is assigned to") {
    MockPool::Lease lease = *block_on(pool.acquire());
    lease = {};
    CHECK(backend.open == 0);
  }
  SUBCASE("a failed health check") { backend.unhealthy = 1; }
  SUBCASE("a health check that throws") {
    backend.check_throws = true;
    CHECK_THROWS_WITH(next_number(), "check");
  }
  CHECK(next_number() == 2);
  CHECK(backend.open == 1);
  CHECK(pool.size() == 1);
  CHECK(pool.idle() == 1);
}

/// An exchange that never ends by itself. Cancelled, it reports success, as a read does that has received a part.
template <class Output>
struct PartialExchange {
  Poll<Output> poll(Context&) {
    connection.is_in_exchange = true;
    return pending;
  }
  Drain<Output> poll_cancel(Context&) { return std::optional<Output>(true); }

  MockConnection& connection;
};

TEST_CASE("a connection is closed if its request succeeds only during the drain") {
  const MockBackend backend({.limit = 1});
  const auto partial = [](MockConnection& connection) { return PartialExchange<Result<bool>>{connection}; };
  CHECK(block_on(timeout(0s, backend.pool->with(partial))).has_value());
  CHECK(*block_on(backend.request()) == 2);
}

TEST_CASE("a connection is closed if its check succeeds only during the drain") {
  MockBackend backend({.limit = 1});
  const MockPool pool(
      {}, [&] { return backend.connect(); }, [](MockConnection& idle) { return PartialExchange<bool>{idle}; });
  block_on(pool.acquire())->recycle();
  CHECK(!block_on(timeout(0s, pool.acquire())));
  CHECK(backend.open == 0);
}

TEST_CASE("calls that are destroyed without a drain are drained together, and close their connections") {
  const MockBackend backend({.limit = 2});
  Event first_cleans_up;
  Event second_cleans_up;
  const auto meet = [](Event& own, Event& other) -> Task<> {
    own.set();
    co_await other.wait();
  };
  const auto first = [&](MockConnection& connection) -> Task<Result<int>> {
    co_return co_await finally(connection.exchange(1h), meet(first_cleans_up, second_cleans_up));
  };
  const auto second = [&](MockConnection& connection) -> Task<Result<int>> {
    co_return co_await finally(connection.exchange(1h), meet(second_cleans_up, first_cleans_up));
  };
  {
    auto both = join(backend.pool->with(first), backend.pool->with(second));
    CHECK(Poller().poll(both).is_pending());
    CHECK(backend.open == 2);
  }
  CHECK(backend.open == 0);
}

TEST_CASE("a pool serves its waiters in order, and a cancelled waiter passes its connection on") {
  const MockBackend backend({.limit = 1});
  MockPool::Lease lease = *block_on(backend.pool->acquire());
  std::deque<Poller> pollers(4);
  std::deque<Task<Result<MockPool::Lease>>> waiters;
  for (Poller& poller : pollers) CHECK(poller.poll(waiters.emplace_back(backend.pool->acquire())).is_pending());
  CHECK(Description(waiters[0]).entries.back() == "a connection of a ConnectionPool");
  waiters[1] = {};
  CHECK(pollers[1].clones() == 0);

  lease.recycle();
  Task<Result<int>> newcomer = backend.request();
  CHECK(Poller().poll(newcomer).is_pending());
  CHECK(pollers[0].wakes() == 1);
  CHECK(pollers[2].wakes() == 0);
  waiters[0] = {};
  CHECK(pollers[2].wakes() == 1);
  CHECK(pollers[3].wakes() == 0);
  CHECK(pollers[3].poll(waiters[3]).is_pending());
  CHECK((*pollers[2].poll(waiters[2]).take())->number == 1);
}

TEST_CASE("a failed connect strands no waiter") {
  const auto test = []() -> Task<> {
    MockBackend backend({.limit = 1}, 1ms);
    backend.refusals = 2;
    const auto [first, second, third] = co_await join(backend.request(), backend.request(), backend.request());
    CHECK(first.value_or(0) + second.value_or(0) + third.value_or(0) == 3);
  };
  explore(test, {.seeds = 10});
}

TEST_CASE("connections that have been idle for too long are closed by the next call, or on time by reap") {
  const auto test = []() -> Task<> {
    MockBackend backend({.limit = 2, .idle_time = 10s});
    static_cast<void>(co_await join(backend.request(1s), backend.request(1s)));
    co_await sleep(10s);
    CHECK(backend.open == 2);
    const Result<int> fresh = co_await backend.request();
    CHECK(*fresh == 3);
    CHECK(backend.open == 1);

    auto reaper = spawn(under_test(backend.pool->reap()));
    co_await sleep(1min);
    static_cast<void>(co_await join(backend.request(1s), backend.request(3s)));
    for (const int expected : {2, 1, 0}) {
      co_await sleep(expected == 2 ? 7s : 2s);
      if (!reaper.is_finished()) CHECK(backend.open == expected);
    }
    backend.pool.reset();
    co_await reaper;
  };
  explore(test, {.seeds = 10, .cancel_at_each_wait = true, .simulation = {.spurious_polls = true}});
}

TEST_CASE("a connection that expires while its waiter is not polled is not handed out") {
  ManualClock clock;
  const MockBackend backend({.limit = 1, .idle_time = 1s});
  MockPool::Lease lease = *block_on(backend.pool->acquire());
  Task<Result<int>> waiter = backend.request();
  CHECK(Poller().poll(waiter).is_pending());
  lease.recycle();
  clock.advance(1s);
  CHECK(*block_on(waiter) == 2);
}

TEST_CASE("leases and calls outlive their pool") {
  MockBackend backend({.limit = 1});
  MockPool::Lease lease = *block_on(backend.pool->acquire());
  Task<Result<int>> waiting = backend.request();
  Task<Result<int>> unstarted = backend.request();
  Poller poller;
  CHECK(poller.poll(waiting).is_pending());
  backend.pool.reset();
  CHECK(poller.wakes() == 1);
  CHECK(block_on(waiting).error() == Errc::closed);
  CHECK(block_on(unstarted).error() == Errc::closed);
  CHECK(*block_on(lease->exchange(0s)) == 1);
  lease.recycle();
  CHECK(backend.open == 0);
}

TEST_CASE("a call that is cancelled at any step leaks no slot and leaves no connection half used") {
  const auto test = []() -> Task<> {
    MockBackend backend({.limit = 1}, 1ms);
    backend.unhealthy = static_cast<int>(random(2));
    JoinHandle<Result<int>> before = spawn(backend.request(1ms));
    JoinHandle<Result<int>> after = spawn(backend.request(1ms));
    static_cast<void>(co_await under_test(backend.request(1ms)));
    (co_await before).value();
    (co_await after).value();
    (co_await backend.request()).value();
    CHECK(backend.pool->size() == 1);
  };
  explore(test, {.seeds = 40, .cancel_at_each_wait = true, .simulation = {.spurious_polls = true}});
}

/// A client with all three tools, whose attempts often time out.
Task<Result<int>> limited_request(const MockBackend& backend, RateLimiter& limiter, RetryBudget& budget) {
  const auto attempt = [&]() -> Task<Result<int>> {
    co_await limiter.acquire();
    co_return co_await timeout(300us, backend.request(random(400) * 1us));
  };
  co_return co_await timeout(2ms, retry({.attempts = 5, .initial_delay = 100us, .budget = &budget}, attempt));
}

TEST_CASE("a pool, a limiter and retries keep a deadline together") {
  int successes = 0;
  const auto test = [&]() -> Task<> {
    MockBackend backend({.limit = 2, .idle_time = 500us}, 20us);
    backend.refusals = 2;
    RateLimiter limiter({.rate = 5000, .burst = 2});
    RetryBudget budget({.ratio = 0.5, .burst = 3});
    const Clock::time_point start = Clock::now();
    const auto client = [&]() -> Task<> {
      const Result<int> result = co_await limited_request(backend, limiter, budget);
      successes += result ? 1 : 0;
      CHECK((result || result.error() == Errc::elapsed || result.error() == std::errc::connection_refused));
    };
    co_await scope([&](Scope& clients) -> Task<> {
      for (int index = 0; index < 4; ++index) clients.spawn(client());
      clients.spawn(backend.pool->reap());
      static_cast<void>(co_await under_test(client()));
      co_await sleep_until(start + 2501us);
      CHECK(clients.size() == 1);
      CHECK(backend.pool->size() == 0);
      backend.pool->close();
    });
  };
  explore(test, {.seeds = 20, .cancel_at_each_wait = true});
  CHECK(successes > 0);
}

TEST_CASE("many threads share a pool, which is closed while they use it") {
  on_each_executor([](Executor& executor) {
    MockBackend backend({.limit = 2, .idle_time = 200us});
    RateLimiter limiter({.rate = 1e6, .burst = 100});
    RetryBudget budget;
    executor.start([&] { return backend.pool->reap(); });
    for (int user = 0; user < 4; ++user) {
      executor.start([&]() -> Task<> {
        for (int round = 0; round < 20; ++round) {
          static_cast<void>(co_await limited_request(backend, limiter, budget));
          const Result<int> patient = co_await backend.request();
          CHECK((patient || patient.error() == Errc::closed));
        }
        backend.pool->close();
      });
    }
    executor.join();
    CHECK(backend.pool->size() == 0);
  });
}

}  // namespace
}  // namespace rouse::test
