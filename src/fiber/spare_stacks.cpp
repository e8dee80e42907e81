#include "fiber/spare_stacks.hpp"

#include <cstddef>
#include <exception>
#include <utility>

#include "fiber/stack.hpp"

namespace rouse::detail {
namespace {

/// This is the usual size of a thread's stack, which tasks may count on.
constexpr std::size_t spare_stack_size = std::size_t{8} << 20;

}  // namespace

void SpareStacks::suspend_current() noexcept { suspend(*std::exchange(current_, nullptr)); }

bool SpareStacks::try_enter(void (*body)(void*) noexcept, void* argument) noexcept {
  try {
    resume(Stack::make(spare_stack_size, body, argument));
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

void SpareStacks::resume(Stack& stack) noexcept {
  current_ = &stack;
  stack.enter();
  // `suspend_current` has taken the pointer, unless the body has returned.
  if (std::exchange(current_, nullptr) != nullptr) stack.destroy();
}

}  // namespace rouse::detail
