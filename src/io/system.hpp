// Small helpers around system calls.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <string_view>
#include <system_error>

#include <rouse/io/owned_fd.hpp>

namespace rouse::detail {

inline std::error_code last_error() noexcept { return {errno, std::system_category()}; }

/// A system call's result, with minus `errno` for a failure.
inline long or_errno(long result) noexcept { return result < 0 ? -errno : result; }

/// The error for a negated `errno`.
inline std::error_code to_error(long result) noexcept { return {static_cast<int>(-result), std::system_category()}; }

/// The kernel would silently cut such a path or name short.
inline bool contains_nul(std::string_view text) noexcept { return text.find('\0') != std::string_view::npos; }

}  // namespace rouse::detail
