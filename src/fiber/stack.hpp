// Switching to a stack and back, with all that a sanitizer and the C++ runtime must be told about it.
#pragma once

#include <cxxabi.h>

#include <boost/context/detail/fcontext.hpp>
#include <cstddef>
#include <utility>
#include <vector>

#include <rouse/detail/core/atomics.hpp>

#include "fiber/stack_pool.hpp"

namespace rouse::detail {

/// LeakSanitizer reads no stack but the one that it believes a thread to be on. It is shown a copy of the other.
class StackCopy {
 public:
  /// Replaces the copy. `fake_stack` is AddressSanitizer's for that stack, or null. False if memory has run out.
  bool take(void* begin, const void* end, void* fake_stack) noexcept;
  void clear() noexcept;

 private:
  void append(void* begin, const void* end);

  std::vector<void*> words_;  ///< All of it is searched for pointers, so what is not in use is null.
  std::size_t used_ = 0;
};

/// It lives at the top of its own memory. Boost's `fiber` class is not used: it unwinds by an exception that must not
/// be caught, and distributions build it without the sanitizers' hooks.
class Stack {
 public:
  using Body = void (*)(void* argument) noexcept;

  /// The first `enter` calls `body(argument)`.
  static Stack& make(std::size_t size, Body body, void* argument);
  /// Only once the body has returned.
  void destroy() noexcept;

  /// Asks at once for the lines that `enter` would miss one by one. `local` is in a frame near the body's last.
  void prefetch_around(const void* local) const noexcept {
    __builtin_prefetch(&exceptions_);
    for (const int line : {-3, -2, -1, 1})
      __builtin_prefetch(static_cast<const char*>(local) + line * std::ptrdiff_t{cache_line});
  }

  /// Runs the body until it calls `leave` or returns. This ends on the thread on which it began.
  void enter(bool is_first) noexcept {
    Exceptions& threads = Exceptions::of_this_thread();
    std::swap(threads, exceptions_);
    if (is_sanitized_) [[unlikely]] {
      enter_sanitized();
    } else if (is_first) {
      other_side_ = boost::context::detail::jump_fcontext(other_side_, this).fctx;
    } else {
      change_sides();
    }
    std::swap(threads, exceptions_);
  }

  /// For the body. It may return on another thread.
  void leave() { is_sanitized_ ? leave_sanitized(false) : change_sides(); }

 private:
  using Position = boost::context::detail::fcontext_t;

  /// The exceptions being caught and thrown: `__cxa_eh_globals` of the Itanium C++ ABI. The runtime keeps one for each
  /// thread, so fibers that wait inside a `catch` would mix theirs up.
  struct Exceptions {
    static Exceptions& of_this_thread() noexcept {
      [[gnu::tls_model("initial-exec")]] static constinit thread_local Exceptions* known = nullptr;
      if (known == nullptr) [[unlikely]]
        known = reinterpret_cast<Exceptions*>(abi::__cxa_get_globals());
      return *known;
    }

    void* caught = nullptr;
    unsigned uncaught = 0;
  };

  struct ForSanitizers {
    void* other_tsan_fiber = nullptr;
    void* fake_stack = nullptr;
    const void* outer_bottom = nullptr;
    std::size_t outer_size = 0;
    void* outer_fake_stack = nullptr;
    StackCopy suspended_side;
    bool is_root = false;
  };

  Stack(StackMemory memory, Body body, void* argument) noexcept;
  [[noreturn]] static void begin(boost::context::detail::transfer_t from) noexcept;

  /// `jump_fcontext` is called and never returns, after which the CPU mispredicts every return up to the worker's loop.
  /// `ontop_fcontext` ends with a return. It is not `noexcept`, so that it can be a tail call.
  void change_sides() {
    boost::context::detail::ontop_fcontext(other_side_, this, [](boost::context::detail::transfer_t from) {
      static_cast<Stack*>(from.data)->other_side_ = from.fctx;
      return from;
    });
  }
  void destroy_sanitized() noexcept;
  void enter_sanitized() noexcept;
  void leave_sanitized(bool for_good) noexcept;
  void note_arrival() noexcept;
  /// While it is a root, LeakSanitizer reads all of this stack, with its dead frames.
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
