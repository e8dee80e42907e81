// Starts the timer thread, which then runs rouse's code for as long as the process lives.
#include <rouse/core/block_on.hpp>
#include <rouse/core/errors.hpp>
#include <rouse/time/sleep.hpp>

/// Returns an address in the library that holds rouse: this one, unless rouse is a shared library.
extern "C" [[gnu::visibility("default")]] const void* sleep_briefly() {
  rouse::block_on(rouse::sleep(std::chrono::milliseconds(20)));
  return &rouse::error_category();
}
