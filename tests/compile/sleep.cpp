#include <unistd.h>

#include <chrono>

#include <rouse/time/sleep.hpp>

using namespace std::chrono_literals;

auto qualified() {
#ifdef SLEEP_WITHOUT_UNIT  // error: deleted function.*sleep
  return rouse::sleep(1);
#else
  return rouse::sleep(1s);
#endif
}

auto beside_posix() {
  using namespace rouse;
#ifdef SLEEP_BESIDE_POSIX  // error: deleted function.*sleep
  return sleep(1);
#endif
#ifdef SLEEP_UNSIGNED_BESIDE_POSIX  // error: sleep.*ambiguous
  return sleep(1U);
#endif
  return sleep(1s);
}
