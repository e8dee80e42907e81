#include <rouse/detail/sync/wait_list.hpp>

#include "thread/exit.hpp"

namespace rouse::detail {

void WaitList::report_early_destruction() noexcept {
  if (!has_abandoned_tasks())
    fatal("a lock, event or channel was destroyed while a future still waits on it: it must outlive them");
}

}  // namespace rouse::detail
