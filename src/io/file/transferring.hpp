#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include <rouse/core/result.hpp>
#include <rouse/detail/thread/drain_guard.hpp>

#include "io/file/job.hpp"

namespace rouse::detail {

/// A future that reads or writes borrowed memory, in as many steps as that takes. It gives how many bytes it has
/// transferred, which is fewer than were asked for only at the end of the file.
///
/// Cancel safety: until the first step has started, a cancelled transfer has no effect. After that, it is finished.
class Transferring {
 public:
  /// `file` must outlive the future. `has_missed_cache` says that the caller has just tried `read_in_place` in vain.
  Transferring(const std::shared_ptr<const OpenFile>& file, FileTransfer transfer,
               bool has_missed_cache = false) noexcept
      : file_(&file), rest_(transfer), has_missed_cache_(has_missed_cache) {}
  Transferring(Transferring&&) = default;
  ~Transferring() { drain_if_under_way(*this); }

  Poll<Result<std::size_t>> poll(Context& cx);
  Drain<Result<std::size_t>> poll_cancel(Context& cx);
  Undrained undrained_part() noexcept;
  void describe(Inspector& inspector) const {
    inspector.waits_for(rest_.is_write ? "a file, to write" : "a file, to read");
  }

 private:
  /// Makes one system call. Gives its count or its negated `errno`, or nothing while it is pending.
  std::optional<long> poll_step(Context& cx);
  void start_job(FileJob::Route route);
  void withdraw_first_job() noexcept;

  const std::shared_ptr<const OpenFile>* file_;
  FileTransfer rest_;
  bool has_missed_cache_;
  std::size_t transferred_ = 0;
  std::shared_ptr<FileJob> job_;
  JobWait wait_;
  DrainGuard under_way_;  ///< Open while there is a job.
};

}  // namespace rouse::detail
