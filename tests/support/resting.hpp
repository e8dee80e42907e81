#pragma once

#include <cstddef>
#include <string_view>

namespace rouse::test {

/// How many threads the process has.
std::ptrdiff_t count_threads();

/// Blocks until every thread whose name starts with `prefix` has slept for 50 ms without one context switch, and
/// returns the number of those threads. If one of them spins or keeps waking, the watchdog fails the test.
int block_until_threads_rest(std::string_view prefix);

}  // namespace rouse::test
