#include <chrono>
#include <utility>

#include <rouse/coro/task.hpp>
#include <rouse/fiber/fiber.hpp>
#include <rouse/time/timeout.hpp>

using namespace std::chrono_literals;

rouse::Task<> await_something() {
#ifdef AWAIT_NON_FUTURE  // error: can co_await only a future
  co_await 1s;
#else
  co_await rouse::sleep(1s);
#endif
}

auto on_a_fiber() {
#ifdef FIBER_OF_COROUTINE  // error: must not be a coroutine
  return rouse::fiber(await_something);
#else
  return rouse::fiber([] { rouse::wait(await_something()); });
#endif
}

auto limit(rouse::Task<> task) {
#ifdef TIMEOUT_OF_LVALUE  // error: a combinator owns its futures
  return rouse::timeout(1s, task);
#else
  return rouse::timeout(1s, std::move(task));
#endif
}
