#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>

namespace rouse::detail {

/// Does `condition.wait_until`, a day at a time. Some builds of libstdc++, such as conda-forge's, convert the deadline
/// to the wall clock's time. A distant deadline then overflows, and the wait would spin.
template <class Predicate>
bool wait_on_condition(std::condition_variable& condition, std::unique_lock<std::mutex>& guard,
                       std::chrono::steady_clock::time_point deadline, Predicate holds) {
  for (;;) {
    const auto until = std::min(deadline, std::chrono::steady_clock::now() + std::chrono::days(1));
    if (condition.wait_until(guard, until, holds)) return true;
    if (until == deadline) return false;
  }
}

}  // namespace rouse::detail
