// Reads the small text files of /proc and /sys. Streams are not used: they follow the global locale, and take a failed
// allocation for the end of the file.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

namespace rouse::detail {

/// Empty if the file cannot be read.
std::string read_kernel_file(const std::string& path);

/// Removes the text up to and including the first `separator`, or else all of it, and returns what came before that.
std::string_view take_field(std::string_view& text, char separator) noexcept;

/// The number that `text` starts with, if any.
template <class Number>
std::optional<Number> leading_number(std::string_view text, int base = 10) noexcept {
  Number number{};
  if (std::from_chars(text.data(), text.data() + text.size(), number, base).ec != std::errc()) return std::nullopt;
  return number;
}

}  // namespace rouse::detail
