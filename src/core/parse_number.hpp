#pragma once

#include <charconv>
#include <optional>
#include <string_view>
#include <system_error>

namespace rouse::detail {

/// Returns nothing unless the whole of `text` is one number that fits in `Number`. The locale has no effect.
template <class Number>
std::optional<Number> parse_number(std::string_view text, int base = 10) noexcept {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

}  // namespace rouse::detail
