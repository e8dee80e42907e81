// Switches from a fiber's stack to its poller's, so that the CPU predicts the returns on both sides.
//
// The CPU predicts returns from a small stack of its own, which each call pushes and each return pops. The poller
// *calls* Boost.Context, which goes on in the fiber by a jump. So the fiber must *jump* to Boost.Context, which then
// returns to the poller. If the fiber made a call too, the CPU would mispredict that return and the poller's next ones.
// The jump must be inline in the fiber's own code for the same reason, and C++ cannot express it.
#pragma once

namespace rouse::detail {

class Stack;

/// A function that takes a `Stack*`, switches to the poller, and later returns the position of the next poller. Its
/// real return type is one of Boost's, whose headers users need not have.
using StackExit = void (*)();

StackExit exit_of(Stack& stack) noexcept;
void note_poller(Stack& stack, void* position) noexcept;
/// Does `suspend` with plain calls.
void suspend_by_call(Stack& stack) noexcept;

#if defined(__x86_64__) && defined(__LP64__) && defined(__SSE2__) && !defined(__APX_F__)

/// Suspends the code that runs on `stack`. The function may return on another thread.
///
/// The asm does what a call does, and so clobbers each register that a call may. A clobber list cannot ask for an
/// aligned stack, forbid the red zone, or name the registers that only a function's `target` attribute enables. The
/// real calls before and after the asm see to all three.
[[gnu::always_inline]] inline void suspend(Stack& stack) noexcept {
  StackExit target = exit_of(stack);
  Stack* argument = &stack;
  void* poller = nullptr;
  // Each instruction is given in AT&T's syntax, and in Intel's for -masm=intel.
  asm volatile inline(
      "{lea .Lresume%=(%%rip), %0|lea %0, [rip + .Lresume%=]}\n\t"
      "push %0\n\t"
      "{jmp *%1|jmp %1}\n"
      ".Lresume%=:"
      : "=&a"(poller), "+S"(target), "+D"(argument)
      :
      : "rcx", "rdx", "r8", "r9", "r10", "r11", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
        "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15",
#ifdef __AVX512F__
        "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", "xmm24", "xmm25", "xmm26", "xmm27",
        "xmm28", "xmm29", "xmm30", "xmm31", "k0", "k1", "k2", "k3", "k4", "k5", "k6", "k7",
#endif
        "st", "st(1)", "st(2)", "st(3)", "st(4)", "st(5)", "st(6)", "st(7)", "cc", "memory");
  note_poller(stack, poller);
  asm volatile("");  // The call above must not become a tail call.
}

#else

inline void suspend(Stack& stack) noexcept { suspend_by_call(stack); }

#endif

}  // namespace rouse::detail
