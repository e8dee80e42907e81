#pragma once

#include <string_view>

namespace rouse {

/// Adds a line of your own, such as "becomes leader of term 3", to the simulation's timeline, under the calling task's
/// host. Outside a simulation it does nothing.
void annotate(std::string_view text) noexcept;

}  // namespace rouse
