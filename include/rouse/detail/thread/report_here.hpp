#pragma once

#include <exception>

namespace rouse::detail {

/// Reports to the current runtime's handler, in the name of the current task. The task layer defines this function. It
/// is declared here because the destructor of any future may have an exception to report.
void report_here(std::exception_ptr exception) noexcept;

}  // namespace rouse::detail
