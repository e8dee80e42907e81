// What the copies of a `File` share: the descriptor, and the jobs that make it a stream.
//
// `poll_read` and `poll_write` may not keep the caller's buffer, so their jobs own their memory, and outlive a future
// that is cancelled. There is at most one read and one write. Both run on the blocking pool. The mutex guards them, and
// is released for each wait.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <span>

#include <rouse/core/result.hpp>
#include <rouse/detail/thread/drain_guard.hpp>

#include "io/file/job.hpp"

namespace rouse::detail {

class FileStream {
 public:
  explicit FileStream(std::shared_ptr<const OpenFile> opened) noexcept : file(std::move(opened)) {}
  /// Waits for the write, and reports an error that no call has given.
  ~FileStream();

  Poll<Result<std::size_t>> poll_read(Context& cx, JobWait& wait, std::span<std::byte> buffer);
  Poll<Result<std::size_t>> poll_write(Context& cx, JobWait& wait, std::span<const std::byte> bytes);

  /// What a call needs before it can go to the kernel. Each such call waits for the write.
  struct Needs {
    bool write_error = false;  ///< The call gives the error of the write.
    bool position = false;     ///< The bytes that were read ahead are given up, and the position moves back over them.
  };
  Poll<Result<void>> poll_settle(Context& cx, JobWait& wait, Needs needs);
  /// While this is false, only a call that needs the position has to settle.
  bool is_writing() const noexcept { return is_writing_; }

  const std::shared_ptr<const OpenFile> file;

 private:
  using Guard = std::unique_lock<std::mutex>;

  /// These two return with the mutex locked, unless the answer is false or pending.
  static bool wait_for(const std::shared_ptr<FileJob>& slot, Context& cx, JobWait& wait, Guard& guard);
  Poll<Result<void>> settle(Context& cx, JobWait& wait, Needs needs, Guard& guard);
  void refuse_direct() const;
  std::shared_ptr<FileJob> start_job(FileTransfer transfer) const;
  std::span<const std::byte> unread() const noexcept;

  std::mutex mutex_;
  std::shared_ptr<FileJob> read_;
  std::size_t delivered_ = 0;  ///< How many bytes of `read_` a caller has had.
  std::shared_ptr<FileJob> write_;
  DrainGuard write_under_way_;
  std::atomic<bool> is_writing_ = false;  ///< Whether there is a `write_`.
};

}  // namespace rouse::detail
