// Reads the small text files of /proc and /sys. Standard streams are not used, because they follow the global locale,
// and take a failed allocation for the end of the file.
#pragma once

#include <string>
#include <string_view>

namespace rouse::detail {

/// Returns the file's text, or an empty string if the file cannot be read.
std::string read_kernel_file(const std::string& path);

/// Removes the first field and its `separator` from `text`, and returns the field. Without a separator, the whole text
/// is the field.
std::string_view take_field(std::string_view& text, char separator) noexcept;

}  // namespace rouse::detail
