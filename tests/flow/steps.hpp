// Small tasks for the tests to combine. Most are a `Task<int>`, so that the cases share their template instantiations.
#pragma once

#include <atomic>
#include <stdexcept>
#include <utility>

#include <rouse/rouse.hpp>

#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test {

template <class F>
Task<OutputOf<F>> as_task(F future) {
  co_return co_await future;
}

inline Task<int> value(int number) { co_return number; }

inline Task<int> after(Gate gate, int number, Census::Token = {}) {
  co_await gate;
  co_return number;
}

inline Task<int> forever(Census::Token token = {}) { return after(Gate(), 0, std::move(token)); }

inline Task<int> failing(const char* what) {
  throw std::runtime_error(what);
  co_return 0;
}

inline Task<int> fail_after(Gate gate, const char* what) {
  co_await gate;
  throw std::runtime_error(what);
}

inline Task<int> linger(const Lingering& lingering) { return as_task(lingering.future()); }

/// Yields once, and then increments `counter`.
inline Task<int> count_up(std::atomic<int>& counter) {
  co_await yield_now();
  co_return ++counter;
}

/// Combines two tasks with `make(a, b)`, and cancels the result at each of three stages: before its first poll, while
/// it waits, and when it has been woken but not yet polled.
template <class Make>
void check_cancellation_at_each_stage(Make make) {
  for (const int stage : {0, 1, 2}) {
    CAPTURE(stage);
    Census census;
    Poller task;
    const Gate gate;
    {
      auto future = make(after(gate, 1, census.token()), forever(census.token()));
      if (stage >= 1) CHECK(task.poll(future).is_pending());
      if (stage == 2) gate.open();
      CHECK(task.wakes() == (stage == 2 ? 1 : 0));
      CHECK(task.cancel(future));
    }
    CHECK(census.destroyed() == 2);
    CHECK(gate.polls() == (stage == 0 ? 0 : 1));
  }
}

}  // namespace rouse::test
