// Small tasks for the tests to combine. Most are a `Task<int>`, so that the cases share their template instantiations.
#pragma once

#include <atomic>
#include <stdexcept>
#include <utility>

#include <rouse/coro/task.hpp>
#include <rouse/runtime/yield_now.hpp>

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

inline Task<> yield_for_ever() {
  for (;;) co_await yield_now();
}

}  // namespace rouse::test
