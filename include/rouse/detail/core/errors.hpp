#pragma once

#include <system_error>

namespace rouse::detail {

// The throws are out of line, so that the code of their callers stays small.
[[noreturn]] void throw_usage_error(const char* message);
[[noreturn]] void throw_system_error(std::error_code code);

/// Prints the message and aborts. This function is for a user's mistake that is found where nothing can be thrown, such
/// as in a destructor.
[[noreturn]] void fatal(const char* message) noexcept;

}  // namespace rouse::detail
