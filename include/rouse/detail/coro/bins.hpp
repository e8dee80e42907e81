// The pool's size classes, and each thread's cache of free blocks, which has a bin for each class. A thread
// touches only its own bins, so they need no atomic operation.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace rouse::detail {

inline constexpr std::size_t pool_alignment = 16;
/// Larger requests go to `operator new`.
inline constexpr std::size_t largest_block = 2048;
inline constexpr std::size_t size_classes = largest_block / pool_alignment;

constexpr std::size_t size_class_of(std::size_t size) noexcept { return (size - 1) / pool_alignment; }
/// Returns the size class of a block that has come from a slab.
std::size_t size_class_of_block(void* block) noexcept;

/// The pool's inline code reads and writes a block right beside the code of the object that lives there, and the
/// compiler must keep the two in order although their types differ.
struct [[gnu::may_alias]] FreeBlock {
  FreeBlock* next;
};

/// The cached blocks of one size class. `room` is the number of further blocks that the bin will accept.
struct Bin {
  FreeBlock* first = nullptr;
  std::uint32_t room = 0;
  std::uint32_t capacity = 0;
};

using Bins = std::array<Bin, size_classes>;

/// Does `this_threads_bins` with a call.
Bins& look_up_bins() noexcept;

/// Returns the bins of the calling thread. The result must not be kept across a wait.
///
/// Inline code cannot simply read a `thread_local`. The compiler would keep the variable's address across a fiber's
/// wait, after which the fiber may be on another thread. A volatile asm is run anew each time, as a call is.
[[gnu::always_inline]] inline Bins& this_threads_bins() noexcept {
#if defined(__x86_64__) && defined(__LP64__)
  Bins* bins = nullptr;
  // This loads `rouse::detail::tls_bins`. Each instruction is given in AT&T's syntax, and in Intel's for -masm=intel.
  asm volatile(
      "{movq _ZN5rouse6detail8tls_binsE@gottpoff(%%rip), %0|mov %0, [rip + _ZN5rouse6detail8tls_binsE@gottpoff]}\n\t"
      "{movq %%fs:(%0), %0|mov %0, fs:[%0]}"
      : "=r"(bins));
  return *bins;
#else
  return look_up_bins();
#endif
}

}  // namespace rouse::detail
