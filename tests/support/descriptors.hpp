// Questions about file descriptors.
#pragma once

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/socket.h>

#include <cstddef>
#include <filesystem>
#include <iterator>

namespace rouse::test {

inline int option_of(int fd, int level, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  REQUIRE(getsockopt(fd, level, name, &value, &size) == 0);
  return value;
}

inline bool closes_on_exec(int fd) { return fcntl(fd, F_GETFD) == FD_CLOEXEC; }

inline std::ptrdiff_t count_open_fds() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), std::filesystem::directory_iterator());
}

inline bool is_blocking(int fd) { return (fcntl(fd, F_GETFL) & O_NONBLOCK) == 0; }

}  // namespace rouse::test
