// What the tests of the combinators share.
#pragma once

#include <rouse/rouse.hpp>

#include "support/runtimes.hpp"
#include "support/support.hpp"
#include "support/tasks.hpp"

namespace rouse::test {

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
