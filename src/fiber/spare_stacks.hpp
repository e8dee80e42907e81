// Lets an executor that has one thread run its other tasks while a task waits in place. Only that thread touches this.
//
// Spare stacks take the place of spare threads. While a task waits on the thread's own stack, the executor goes on on a
// spare stack. If a task that is polled there waits too, that stack is suspended, and the executor goes on on another.
// So waits end in any order, as they do on a runtime, and no task is polled on what is left of a fiber's small stack.
#pragma once

#include <concepts>

#include <rouse/core/errors.hpp>

namespace rouse::detail {

class Stack;

class SpareStacks {
 public:
  /// The spare stack that the thread is on. Null stands for the thread's own.
  Stack* current() const noexcept { return current_; }
  /// Goes back to the thread's own stack, and returns when the current stack is passed to `resume`.
  void suspend_current() noexcept;

  // These three are called on the thread's own stack. They return when the body has returned or has been suspended.

  /// Calls a copy of `body` on a new spare stack. Returns false if there is no memory for the stack.
  template <std::invocable Body>
  bool try_run(Body body) noexcept {
    return try_enter(
        [](void* original) noexcept {
          const Body copy = *static_cast<Body*>(original);
          copy();
        },
        &body);
  }
  template <std::invocable Body>
  void run(Body body) noexcept {
    if (!try_run(body)) fatal("there is no memory for another stack, which a task needs in order to wait in place");
  }
  void resume(Stack& stack) noexcept;

 private:
  bool try_enter(void (*body)(void*) noexcept, void* argument) noexcept;

  Stack* current_ = nullptr;
};

}  // namespace rouse::detail
