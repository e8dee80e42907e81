// A read or a write that has to wait, and so runs on a ring or on the blocking pool.
//
// The queue that has a job owns `result` and the job's bytes until it sets `ended`. Any number of futures may wait for
// a job.
#pragma once

#include <memory>
#include <optional>

#include <rouse/detail/runtime/blocking_job.hpp>
#include <rouse/sync/event.hpp>
#include <rouse/time/sleep.hpp>

#include "io/file/open_file.hpp"
#include "thread/per_process.hpp"

namespace rouse::detail {

class Ring;

class FileJob final : public BlockingJob {
 public:
  /// Whether a job may run on a ring.
  enum class Route : unsigned char { any, pool };

  FileJob(std::shared_ptr<const OpenFile> file, FileTransfer what, bool may_abandon = false) noexcept
      : BlockingJob(may_abandon, {}), transfer(what), file_(std::move(file)) {}

  /// Throws as `BlockingJob::submit` does.
  static void start(const std::shared_ptr<FileJob>& job, Route route);

  int fd() const noexcept { return file_->fd(); }
  void run() noexcept override;
  void finish() noexcept override;
  /// True if the job has ended because its ring could not do it. It has had no effect, and the pool can do it.
  bool was_handed_back() const noexcept;
  /// True in the child of a `fork()`, where nothing runs the job.
  bool is_inherited() const noexcept { return fork_generation_ != fork_generation(); }

  const FileTransfer transfer;
  /// The memory of `transfer`, unless a future that will drain the job has lent that memory.
  std::unique_ptr<std::byte[]> storage;  // NOLINT(modernize-avoid-c-arrays): a vector would zero the bytes
  long result = 0;                       ///< A count, or a negated `errno`.
  Event ended;
  bool has_left_backlog = false;  ///< The mutex of the job's ring guards this flag.

 private:
  friend class JobWait;

  const unsigned fork_generation_ = fork_generation();
  std::shared_ptr<const OpenFile> file_;
  std::shared_ptr<Ring> ring_;  ///< Null for a job of the blocking pool.
};

/// One future's wait for a job.
class JobWait {
 public:
  /// Ready once `job` has ended. Any wait for an earlier job is given up.
  bool poll(const std::shared_ptr<FileJob>& job, Context& cx);
  /// Lets go of a job that has ended, and so of its memory.
  void release_if_ended() noexcept;

 private:
  bool look_again_later(Context& cx) noexcept;

  std::shared_ptr<FileJob> job_;
  std::optional<Event::Wait> wait_;
  std::optional<Sleep> next_look_;
};

}  // namespace rouse::detail
