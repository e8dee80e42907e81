#include <chrono>
#include <memory>
#include <utility>

#include <rouse/core/move_named.hpp>
#include <rouse/core/poll_fn.hpp>
#include <rouse/coro/task.hpp>
#include <rouse/overload/connection_pool.hpp>
#include <rouse/overload/retry.hpp>
#include <rouse/runtime/spawn.hpp>
#include <rouse/sync/notify.hpp>
#include <rouse/time/timeout.hpp>

// Each expectation must stay on the line that it is about.
// clang-format off

using namespace std::chrono_literals;
using rouse::Context;
using rouse::Poll;
using rouse::Task;

// An assertion fails once for each type of future, so the types differ.
Task<> temporaries([[maybe_unused]] std::shared_ptr<int> owned) {
  co_await rouse::poll_fn([owned](Context&) -> Poll<int> { return *owned; });  // expect before g++ 13: closure twice
  (co_await rouse::timeout(1s, rouse::poll_fn([owned](Context&) -> Poll<int> { return *owned; }))).value();  // expect before g++ 13: closure twice
  co_await rouse::spawn([owned]() -> Task<int> { co_return *owned; });  // expect before g++ 13: closure twice
  rouse::Notify notify;
  co_await notify.wait_until([owned] { return *owned > 0; });  // expect before g++ 13: closure twice
  (co_await rouse::retry({}, [owned]() -> Task<rouse::Result<int>> { co_return *owned; })).value();  // expect before g++ 13: closure twice
  const rouse::ConnectionPool<int> pool({}, []() -> Task<rouse::Result<int>> { co_return 1; });
  (co_await pool.with([owned](int&) -> Task<rouse::Result<long>> { co_return *owned; })).value();  // expect before g++ 13: closure twice
  co_return;
}

Task<> safe_forms(std::shared_ptr<int> owned) {
  auto future = rouse::poll_fn([owned](Context&) -> Poll<int> { return *owned; });
  co_await future;

  auto handle = rouse::spawn([owned]() -> Task<int> { co_return *owned; });
  co_await handle;

  auto closure = [owned](Context&) -> Poll<int> { return *owned; };
  (co_await rouse::timeout(1s, rouse::poll_fn(closure))).value();

  // Nothing in this closure has a destructor.
  co_await rouse::poll_fn([&owned](Context&) -> Poll<int> { return *owned; });
}

template <class Fn>
auto spawn_moved(Fn fn) { return rouse::spawn(std::move(fn)); }
template <class Fn>
auto spawn_named(Fn fn) { return rouse::spawn(rouse::move_named(fn)); }

Task<> helpers(std::shared_ptr<int> owned) {
  const auto work = [owned]() -> Task<long> { co_return *owned; };
  co_await spawn_moved(work);  // expect before g++ 13: rouse::move_named
  co_await spawn_named(work);

  auto future = rouse::poll_fn([owned](Context&) -> Poll<int> { return *owned; });
  (co_await rouse::timeout(1s, rouse::move_named(future))).value();
}
