#include "core/exit.hpp"

#include "core/thread_ambient.hpp"

namespace rouse::detail {
namespace {

constinit thread_local bool is_exiting = false;

/// `exit()` destroys the calling thread's `thread_local` objects before any static one. A thread that ends as usual
/// does so only after its body has returned.
struct ExitSentinel {
  ~ExitSentinel() {
    if (!is_in_body) return;
    is_exiting = true;
    thread_ambient = {};  // static destructors are not part of the task, and may call block_on()
  }

  bool is_in_body = true;
};

}  // namespace

void run_noticing_exit(const std::function<void()>& body) {
  static thread_local ExitSentinel sentinel;
  body();
  sentinel.is_in_body = false;
}

bool own_thread_is_exiting() noexcept { return is_exiting; }

}  // namespace rouse::detail
