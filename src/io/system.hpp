// Small helpers around system calls.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace rouse::detail {

inline std::error_code last_error() noexcept { return {errno, std::system_category()}; }

/// A system call's result, with minus `errno` for a failure.
inline long or_errno(long result) noexcept { return result < 0 ? -errno : result; }

/// Owns a file descriptor, and closes it on destruction.
class OwnedFd {
 public:
  explicit OwnedFd(int fd) noexcept : fd_(fd) {}
  OwnedFd(OwnedFd&& other) noexcept : fd_(other.release()) {}
  OwnedFd& operator=(OwnedFd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~OwnedFd() {
    if (is_open()) ::close(fd_);
  }

  bool is_open() const noexcept { return fd_ >= 0; }
  int get() const noexcept { return fd_; }
  int release() noexcept { return std::exchange(fd_, -1); }

 private:
  int fd_;
};

}  // namespace rouse::detail
