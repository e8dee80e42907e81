#pragma once

#include <string_view>

namespace rouse::test {

/// Blocks until every thread whose name starts with `prefix` has slept for 50 ms without one context switch, and
/// returns the number of those threads. If one of them spins or keeps waking, the watchdog fails the test.
int block_until_threads_rest(std::string_view prefix);

}  // namespace rouse::test
