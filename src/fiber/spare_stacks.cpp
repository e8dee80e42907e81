#include "fiber/spare_stacks.hpp"

#include <cstddef>
#include <exception>
#include <utility>

#include <rouse/core/errors.hpp>

#include "fiber/stack.hpp"

namespace rouse::detail {
namespace {

/// This is the usual size of a thread's stack, which tasks may count on.
constexpr std::size_t spare_stack_size = std::size_t{8} << 20;

}  // namespace

void SpareStacks::suspend_current() noexcept { suspend(*std::exchange(current_, nullptr)); }

void SpareStacks::run(void (*body)(void*) noexcept, void* argument) noexcept {
  try {
    resume(Stack::make(spare_stack_size, body, argument));
  } catch (const std::exception&) {
    fatal(
        "there is no memory for another stack, which a simulation or a LocalRuntime needs while a task waits in place");
  }
}

void SpareStacks::resume(Stack& stack) noexcept {
  current_ = &stack;
  stack.enter();
  // `suspend_current` has taken the pointer, unless the body has returned.
  if (std::exchange(current_, nullptr) != nullptr) stack.destroy();
}

}  // namespace rouse::detail
