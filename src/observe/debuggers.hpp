// The list from which `tools/gdb/rouse.py` finds the runtimes of a stopped process.
#pragma once

namespace rouse::detail {

class WorkerPool;

void show_to_debuggers(WorkerPool& pool) noexcept;
/// It need not have been shown.
void hide_from_debuggers(WorkerPool& pool) noexcept;

}  // namespace rouse::detail
