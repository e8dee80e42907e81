#pragma once

#include <cstddef>

namespace rouse::test {

/// How often this thread has called `operator new` or, under a sanitizer, any allocation function. Only under
/// AddressSanitizer does that include each block of the pool.
std::size_t allocations_on_this_thread() noexcept;

}  // namespace rouse::test
