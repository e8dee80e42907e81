#pragma once

#include <memory>

namespace rouse::detail {

class JobWait;

/// Holds the wakers of `File::poll_read` and `File::poll_write`. A copy starts without wakers, so two tasks that poll
/// two copies of one file do not replace each other's.
struct FileWaits {
  FileWaits() noexcept = default;
  FileWaits(const FileWaits&) noexcept {}
  FileWaits(FileWaits&&) noexcept = default;
  FileWaits& operator=(FileWaits other) noexcept {
    reading.swap(other.reading);
    writing.swap(other.writing);
    return *this;
  }

  // Each is null until its first use. Unlike a unique pointer, a shared one can destroy an incomplete type.
  std::shared_ptr<JobWait> reading;
  std::shared_ptr<JobWait> writing;
};

}  // namespace rouse::detail
