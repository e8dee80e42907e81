#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>
#include <utility>

#include <rouse/rouse.hpp>

#include "support/support.hpp"

namespace rouse::test {

inline constexpr auto slow_poll = 200us;

/// Tasks that yield for ever, and count their polls.
struct Load {
  Task<> yielder() {
    for (;;) {
      ++polls;
      if (is_slow) std::this_thread::sleep_for(poll_length);
      if (action) std::exchange(action, nullptr)();
      co_await yield_now();
    }
  }

  void spawn_yielders(int count) {
    for (; count > 0; --count) spawn(yielder());
  }

  std::chrono::microseconds poll_length = slow_poll;
  std::atomic<bool> is_slow = true;
  std::atomic<long> polls = 0;
  std::function<void()> action = {};  ///< The next yielder that runs calls this. Use it only with one worker.
};

}  // namespace rouse::test
