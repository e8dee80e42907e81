// Helpers that child processes and standard streams share.
#pragma once

#include <fcntl.h>

#include <exception>
#include <optional>

#include <rouse/core/result.hpp>
#include <rouse/detail/thread/blocking_region.hpp>

#include "io/system.hpp"

namespace rouse::detail {

inline constexpr int standard_descriptors = 3;

/// Whether `fd`, which is 0, 1 or 2, is a standard stream. If the process was started without one, its number goes to
/// the next descriptor that is opened, which may be a runtime's epoll set or a client's socket. Such a descriptor is
/// closed on exec, whereas a stream that came through an exec, or from `dup2`, is not.
inline bool is_standard_stream(int fd) noexcept {
  const int flags = fcntl(fd, F_GETFD);
  return flags >= 0 && (flags & FD_CLOEXEC) == 0;
}

/// Takes the result of a call that opens a descriptor, and moves the descriptor away from the numbers 0 to 2. There it
/// would receive the program's own output, and be overwritten when a child's standard streams are put in place.
inline Result<OwnedFd> own_above_standard(int opened) noexcept {
  if (opened < 0) return last_error();
  OwnedFd fd(opened);
  if (opened >= standard_descriptors) return fd;
  return own_above_standard(fcntl(opened, F_DUPFD_CLOEXEC, standard_descriptors));
}

/// `block_in_place` for a caller that must not fail. If no other thread can take over the worker, `call` blocks it.
template <class Call>
auto block_in_place_or_here(Call call) {
  std::optional<BlockingRegion> region;
  try {
    region.emplace();
  } catch (const std::exception&) {
    return call();
  }
  return call();
}

}  // namespace rouse::detail
