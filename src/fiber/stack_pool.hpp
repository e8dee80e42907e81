// Memory for fibers' stacks. Each stack has a guard below it, and takes memory only for the pages that are touched.
#pragma once

#include <cstddef>

namespace rouse::detail {

struct StackSlab;

struct StackMemory {
  char* top() const noexcept { return bottom + size; }

  char* bottom;
  std::size_t size;
  StackSlab* slab;
};

/// Returns a stack of `size` bytes, or of one page if a page is larger. `size` must be a power of two within the limits
/// of `FiberOptions`. Throws `std::system_error` with a message that names the system's limit that was reached.
StackMemory take_stack(std::size_t size);
/// Any thread may return a stack.
void return_stack(StackMemory stack) noexcept;

/// Returns the number of stacks that are mapped at the moment, in use or not.
std::size_t stacks_mapped() noexcept;

}  // namespace rouse::detail
