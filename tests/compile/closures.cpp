#include <chrono>
#include <memory>

#include <rouse/core/poll_fn.hpp>
#include <rouse/coro/task.hpp>
#include <rouse/overload/connection_pool.hpp>
#include <rouse/overload/retry.hpp>
#include <rouse/runtime/spawn.hpp>
#include <rouse/sync/notify.hpp>
#include <rouse/time/timeout.hpp>

using namespace std::chrono_literals;
using rouse::Context;
using rouse::Poll;
using rouse::Task;

Task<> temporaries([[maybe_unused]] std::shared_ptr<int> owned) {
#ifdef CLOSURE_IN_POLL_FN  // error before g++ 13: destroys a temporary closure twice
  co_await rouse::poll_fn([owned](Context&) -> Poll<int> { return *owned; });
#endif
#ifdef CLOSURE_IN_TIMEOUT  // error before g++ 13: destroys a temporary closure twice
  co_await rouse::timeout(1s, rouse::poll_fn([owned](Context&) -> Poll<int> { return *owned; }));
#endif
#ifdef CLOSURE_IN_SPAWN  // error before g++ 13: destroys a temporary closure twice
  co_await rouse::spawn([owned]() -> Task<int> { co_return *owned; });
#endif
#ifdef CLOSURE_IN_WAIT_UNTIL  // error before g++ 13: destroys a temporary closure twice
  rouse::Notify notify;
  co_await notify.wait_until([owned] { return *owned > 0; });
#endif
#ifdef CLOSURE_IN_RETRY  // error before g++ 13: destroys a temporary closure twice
  (co_await rouse::retry({}, [owned]() -> Task<rouse::Result<int>> { co_return *owned; })).value();
#endif
#ifdef CLOSURE_IN_POOL  // error before g++ 13: destroys a temporary closure twice
  const rouse::ConnectionPool<int> pool({}, []() -> Task<rouse::Result<int>> { co_return 1; });
  (co_await pool.with([owned](int&) -> Task<rouse::Result<int>> { co_return *owned; })).value();
#endif
  co_return;
}

Task<> safe_forms(std::shared_ptr<int> owned) {
  auto future = rouse::poll_fn([owned](Context&) -> Poll<int> { return *owned; });
  co_await future;

  auto handle = rouse::spawn([owned]() -> Task<int> { co_return *owned; });
  co_await handle;

  auto closure = [owned](Context&) -> Poll<int> { return *owned; };
  co_await rouse::timeout(1s, rouse::poll_fn(closure));

  // Nothing in this closure has a destructor.
  co_await rouse::poll_fn([&owned](Context&) -> Poll<int> { return *owned; });
}
