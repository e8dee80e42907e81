#include <rouse/detail/thread/blocking_region.hpp>

#include <utility>

#include <rouse/detail/thread/executor.hpp>
#include <rouse/detail/thread/thread_context.hpp>

namespace rouse::detail {

BlockingRegion::BlockingRegion() {
  Services& services = thread_context().services;
  handed_off_ = services.may_block ? nullptr : services.executor;
  if (handed_off_) handed_off_->hand_off();
  fiber_ = std::exchange(services.fiber, nullptr);
  was_blocking_ = std::exchange(services.may_block, true);
}

BlockingRegion::~BlockingRegion() {
  Services& services = thread_context().services;
  services.may_block = was_blocking_;
  services.fiber = fiber_;
  // The child of a fork() has lost its executor.
  if (handed_off_ && handed_off_ == services.executor) handed_off_->take_back();
}

}  // namespace rouse::detail
