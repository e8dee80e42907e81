// Leaves rouse's code to be run later: when the calling thread ends and, if asked, on the timer thread.
#include <rouse/core/block_on.hpp>
#include <rouse/core/errors.hpp>
#include <rouse/coro/task.hpp>
#include <rouse/time/sleep.hpp>

namespace {

/// This coroutine's frame comes from the thread's cache in the memory pool, which is released when the thread ends.
rouse::Task<> nap(int milliseconds) { co_await rouse::sleep(std::chrono::milliseconds(milliseconds)); }

}  // namespace

/// Returns an address in the library that holds rouse: this plugin, unless rouse is a shared library.
extern "C" [[gnu::visibility("default")]] const void* use_rouse(bool with_timer) {
  rouse::block_on(nap(with_timer ? 20 : 0));
  return &rouse::error_category();
}
