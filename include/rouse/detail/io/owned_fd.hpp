#pragma once

#include <utility>

namespace rouse::detail {

/// Owns a file descriptor, and closes it on destruction.
class OwnedFd {
 public:
  /// Makes an empty object, or takes ownership of `fd`.
  OwnedFd() noexcept = default;
  explicit OwnedFd(int fd) noexcept : fd_(fd) {}
  OwnedFd(OwnedFd&& other) noexcept : fd_(other.release()) {}
  OwnedFd& operator=(OwnedFd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~OwnedFd() {
    if (is_open()) close(fd_);
  }

  /// False if the object is empty.
  bool is_open() const noexcept { return fd_ >= 0; }
  /// Lends the descriptor's number, which is -1 if the object is empty.
  int get() const noexcept { return fd_; }
  /// Gives the descriptor up without closing it.
  int release() noexcept { return std::exchange(fd_, -1); }

 private:
  static void close(int fd) noexcept;

  int fd_ = -1;
};

}  // namespace rouse::detail
