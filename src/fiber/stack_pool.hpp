// Memory for fibers' stacks. Each has a guard below it, and takes memory only for the pages that are touched.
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

/// `size` is a power of two within `FiberOptions`' limits, and is rounded up to a page. Throws `std::system_error`,
/// naming the limit that was met.
StackMemory take_stack(std::size_t size);
/// From any thread.
void return_stack(StackMemory stack) noexcept;

/// The stacks that are mapped at the moment, in use or not.
std::size_t stacks_mapped() noexcept;

}  // namespace rouse::detail
