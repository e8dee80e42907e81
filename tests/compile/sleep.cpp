#include <unistd.h>

#include <chrono>

#include <rouse/time/sleep.hpp>

// Each expectation must stay on the line that it is about.
// clang-format off

using namespace std::chrono_literals;

void qualified() {
  rouse::sleep(1);  // expect: deleted function.*sleep
}

void beside_posix() {
  using namespace rouse;
  sleep(1);  // expect: deleted function.*sleep
  sleep(1U);  // expect: sleep.*ambiguous
  static_cast<void>(sleep(1s));
}
