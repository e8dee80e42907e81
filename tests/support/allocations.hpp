#pragma once

#include <cstddef>

namespace rouse::test {

/// How often this thread has called `operator new` or, under a sanitizer, any allocation function. Only under
/// AddressSanitizer does the count include each block from the memory pool.
std::size_t allocations_on_this_thread() noexcept;

}  // namespace rouse::test
