// Small helpers around system calls.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include <rouse/io/owned_fd.hpp>

namespace rouse::detail {

inline std::error_code last_error() noexcept { return {errno, std::system_category()}; }

/// A system call's result, with minus `errno` for a failure.
inline long or_errno(long result) noexcept { return result < 0 ? -errno : result; }

}  // namespace rouse::detail
