#pragma once

#include <span>
#include <string>

#include <rouse/core/result.hpp>

namespace rouse::detail {

/// Does `fs::replace`, and blocks.
Result<void> replace_file(const std::string& path, std::span<const std::byte> bytes);

}  // namespace rouse::detail
