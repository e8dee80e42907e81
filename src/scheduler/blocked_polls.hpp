// The polls that go on without a core, because they block in place. Reports find them here, since each core's
// `CurrentPoll` has moved on. Any thread may call any function.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include <rouse/detail/core/list.hpp>
#include <rouse/detail/task/task_header.hpp>

namespace rouse::detail {

struct BlockedPoll : ListLinks<BlockedPoll> {
  const TaskHeader* task = nullptr;  ///< Null if the thread has blocked after a task's end, as in a callback.
  std::size_t core = 0;
  const char* undrained = nullptr;  ///< The name of the future whose drain the poll waits for, if there is one.
  std::chrono::steady_clock::time_point since = {};
  std::source_location resumed_at = {};
  bool is_reported = false;  ///< The stall reporter has named this poll.
};

class BlockedPolls {
 public:
  void add(BlockedPoll& poll) noexcept {
    const std::lock_guard guard(mutex_);
    polls_.push_back(poll);
    ++size_;
  }

  void remove(BlockedPoll& poll) noexcept {
    const std::lock_guard guard(mutex_);
    polls_.remove(poll);
    --size_;
  }

  /// Visits the oldest poll first. No poll that is in the list can end meanwhile, so its task stays alive.
  template <class Visit>
  void for_each(Visit visit) {
    const std::lock_guard guard(mutex_);
    for (BlockedPoll* poll = polls_.front(); poll; poll = polls_.after(*poll)) visit(*poll);
  }

  std::size_t size() const noexcept { return size_; }

  std::atomic<std::uint64_t> undrained_futures = 0;  ///< Counts the drains, including those that never had to wait.

 private:
  std::mutex mutex_;
  List<BlockedPoll> polls_;
  std::atomic<std::size_t> size_ = 0;
};

}  // namespace rouse::detail
