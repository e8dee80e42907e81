#pragma once

#include <source_location>
#include <string>
#include <string_view>

#include <rouse/observe/dump.hpp>

namespace rouse::detail {

/// Quotes `text` as a JSON string, which is one line of valid UTF-8.
std::string in_quotes(std::string_view text);
/// The same without the quotes.
std::string one_line(std::string_view text);
/// Quotes `text` as the value of a Prometheus label.
std::string label_value(std::string_view text);
/// Formats `place` as `file:line`.
std::string place_text(std::source_location place);
const char* status_text(TaskStatus status) noexcept;

}  // namespace rouse::detail
