#pragma once

namespace rouse::detail {

class Executor;
class FiberState;

/// While this object lives, the thread may block although it is inside a poll.
class BlockingRegion {
 public:
  BlockingRegion();
  BlockingRegion(const BlockingRegion&) = delete;
  BlockingRegion& operator=(const BlockingRegion&) = delete;
  ~BlockingRegion();

 private:
  Executor* handed_off_;  ///< Null if the thread has no executor, or if an outer region has done the hand-off.
  FiberState* fiber_;     ///< The region hides the fiber, which must not be suspended inside it.
  bool was_blocking_;
};

}  // namespace rouse::detail
