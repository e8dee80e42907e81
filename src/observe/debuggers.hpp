// The list from which `tools/gdb/rouse.py` finds the runtimes of a stopped process. A lock guards it.
#pragma once

namespace rouse::detail {

class Shared;

void show_to_debuggers(Shared& shared) noexcept;
/// Does nothing for a runtime that was never shown.
void hide_from_debuggers(Shared& shared) noexcept;

}  // namespace rouse::detail
