#pragma once

#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <string>

#include <rouse/runtime/blocking.hpp>
#include <rouse/runtime/runtime.hpp>

namespace rouse::detail {

/// Threads for calls that block. It starts one whenever a call would wait, up to its limit, and each ends when it has
/// been idle for a while. They are detached and keep the pool alive, because an abandoned call may never return.
class BlockingPool final : public BlockingQueue, public std::enable_shared_from_this<BlockingPool> {
 public:
  explicit BlockingPool(const RuntimeOptions& options);

  void push(const std::shared_ptr<BlockingJob>& job) override;
  bool remove(BlockingJob& job) noexcept override;

  /// Waits for the threads that are not in a call to end. The others end after theirs.
  void stop() noexcept;

  BlockingMetrics metrics() const;

 private:
  void serve() noexcept;
  std::shared_ptr<BlockingJob> take(BlockingJob& job) noexcept;

  const std::size_t most_threads_;
  const Duration idle_time_;
  const std::string thread_name_;

  mutable std::mutex mutex_;
  std::condition_variable has_job_;
  std::condition_variable thread_ended_;
  List<BlockingJob> jobs_;
  BlockingMetrics counts_;
  bool stopping_ = false;
};

}  // namespace rouse::detail
