// Switches to a fiber's stack and back, and tells the sanitizers and the C++ runtime all that they must know about the
// switch. Only the thread that is polling a fiber may touch the fiber's `Stack`.
#pragma once

#include <cxxabi.h>

#include <boost/context/detail/fcontext.hpp>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <rouse/detail/core/atomics.hpp>
#include <rouse/detail/fiber/suspend.hpp>

#include "fiber/stack_copy.hpp"
#include "fiber/stack_pool.hpp"

// libc++abi exports this function of the Itanium C++ ABI, but its <cxxabi.h> does not declare it.
#ifdef _LIBCPPABI_VERSION
namespace __cxxabiv1 {
struct __cxa_eh_globals;
extern "C" __cxa_eh_globals* __cxa_get_globals();
}  // namespace __cxxabiv1
#endif

namespace rouse::detail {

/// A fiber's stack. The object lives at the top of the stack's own memory. Boost's `fiber` class is not used, because
/// it unwinds by an exception that must not be caught, and because distributions build it without the sanitizers'
/// hooks.
class Stack {
 public:
  using Body = void (*)(void* argument) noexcept;

  /// Makes a stack whose first `enter` calls `body(argument)`.
  static Stack& make(std::size_t size, Body body, void* argument);
  /// Gives the memory back. The body must have returned.
  void destroy() noexcept;

  /// Prefetches together the cache lines that `enter` would otherwise miss one by one. `local` points into one of the
  /// innermost frames of the suspended body.
  void prefetch_around(const void* local) const noexcept {
    __builtin_prefetch(&exceptions_);
    for (const int line : {-3, -2, -1, 1})
      __builtin_prefetch(static_cast<const char*>(local) + line * std::ptrdiff_t{prefetch_step});
  }

  /// Runs the body until the body returns or calls `suspend`. The caller of `suspend` may also be a fiber that the body
  /// is polling. `enter` returns on the thread that called it.
  void enter() noexcept {
    Exceptions& threads = Exceptions::of_this_thread();
    exceptions_.swap(threads);
    if (is_sanitized_) [[unlikely]] {
      enter_sanitized();
    } else {
      other_side_ = boost::context::detail::jump_fcontext(other_side_, this).fctx;
    }
    exceptions_.swap(threads);
  }

 private:
  friend StackExit exit_of(Stack& stack) noexcept;
  friend void note_poller(Stack& stack, void* position) noexcept;
  friend void suspend_by_call(Stack& stack) noexcept;

  using Position = boost::context::detail::fcontext_t;
  using Transfer = boost::context::detail::transfer_t;

  /// The exceptions that are being caught and thrown, laid out as `__cxa_eh_globals` of the Itanium C++ ABI. The C++
  /// runtime keeps one such record for each thread, so fibers that wait inside a `catch` would mix up their exceptions
  /// if the record were not swapped at each switch.
  struct Exceptions {
    static Exceptions& of_this_thread() noexcept {
      [[gnu::tls_model("initial-exec")]] static constinit thread_local Exceptions* known = nullptr;
      if (known == nullptr) [[unlikely]]
        known = reinterpret_cast<Exceptions*>(abi::__cxa_get_globals());
      return *known;
    }

    /// Nearly always both records are empty, and to see that is cheaper than to swap them.
    void swap(Exceptions& other) noexcept {
      if (!is_empty() || !other.is_empty()) [[unlikely]]
        std::swap(*this, other);
    }
    bool is_empty() const noexcept { return (reinterpret_cast<std::uintptr_t>(caught) | uncaught) == 0; }

    void* caught = nullptr;
    unsigned uncaught = 0;
  };

  struct ForSanitizers {
    void* other_tsan_fiber = nullptr;
    void* fake_stack = nullptr;
    /// The bounds of the stack on which the body goes on. That is another stack if a fiber inside the body has left.
    const void* inner_bottom = nullptr;
    std::size_t inner_size = 0;
    const void* outer_bottom = nullptr;
    std::size_t outer_size = 0;
    void* outer_fake_stack = nullptr;
    StackCopy suspended_side;
    bool is_root = false;
  };

  Stack(StackMemory memory, Body body, void* argument) noexcept;
  [[noreturn]] static void begin(Transfer from) noexcept;

  // `exit_of` returns one of these two. They are not `noexcept`, so that the switch can be a tail call.
  static Transfer plain_exit(Stack* self);
  static Transfer sanitized_exit(Stack* self);

  void destroy_sanitized() noexcept;
  void enter_sanitized() noexcept;
  void leave_sanitized(bool for_good) noexcept;
  void note_arrival() noexcept;
  /// Registers or unregisters the stack as a root for LeakSanitizer, which reads the whole of a root, including its
  /// dead frames.
  void set_root(bool is_root) noexcept;

  ForSanitizers sanitizers_;
  StackMemory memory_;
  Body body_;
  void* argument_;
  Exceptions exceptions_;
  Position other_side_;
  const bool is_sanitized_;
};

}  // namespace rouse::detail
