#pragma once

#include <system_error>

namespace rouse::detail {

[[noreturn]] void throw_usage_error(const char* message);
[[noreturn]] void throw_system_error(std::error_code code);

/// For mistakes found where nothing can be thrown, such as a destructor. Prints the message and aborts.
[[noreturn]] void fatal(const char* message) noexcept;

}  // namespace rouse::detail
