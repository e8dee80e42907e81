#include "fiber/stack.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <new>

#include <rouse/detail/core/atomics.hpp>
#include <rouse/fiber/fiber.hpp>

#include "core/leak_checker.hpp"

// The address of each function is null unless the program was built with the matching sanitizer. The library itself
// need not have been.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom, std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** old_bottom, std::size_t* old_size);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* start, std::size_t size);
[[gnu::weak]] void __lsan_register_root_region(const void* start, std::size_t size);
[[gnu::weak]] void __lsan_unregister_root_region(const void* start, std::size_t size);
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
[[gnu::weak]] void __tsan_destroy_fiber(void* fiber);

// Without AddressSanitizer, LeakSanitizer cannot be told of a switch of stacks. Its fast unwinder then finds no caller
// on a fiber, and LeakSanitizer never reports a block that has no caller. So this function turns the fast unwinder off.
// The program's own definition overrides this definition, and so does LSAN_OPTIONS. The function is called before
// AddressSanitizer is ready, so it may call nothing.
[[gnu::weak, gnu::no_sanitize_address]] const char* __lsan_default_options() {
  return __sanitizer_start_switch_fiber == nullptr ? "fast_unwind_on_malloc=0" : "";
}
}
// NOLINTEND(readability-identifier-naming)

namespace rouse::detail {
namespace {

/// Under a sanitizer, stack frames are several times as large.
constexpr std::size_t sanitized_size_factor = 4;
/// Stacks start at this many different offsets in their top page. Otherwise the tops of all stacks would compete for a
/// few cache sets.
constexpr std::size_t stack_colours = 16;

bool has_asan() noexcept { return __sanitizer_start_switch_fiber != nullptr; }
/// AddressSanitizer includes LeakSanitizer.
bool has_lsan() noexcept { return __lsan_ignore_object != nullptr; }
bool has_tsan() noexcept { return __tsan_create_fiber != nullptr; }

/// clang's sanitizer runtime has a `__lsan_default_options` that overrides the definition above. So has g++'s runtime,
/// if rouse is a shared library.
void warn_once_if_leaks_are_missed() noexcept {
  static constinit std::atomic<bool> has_checked = false;
  if (has_checked.exchange(true)) return;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): getenv() is unsafe only beside a setenv()
  for (const char* options : {__lsan_default_options(), static_cast<const char*>(std::getenv("LSAN_OPTIONS"))}) {
    if (options != nullptr && std::strstr(options, "fast_unwind_on_malloc") != nullptr) return;
  }
  std::fputs("rouse: -fsanitize=leak will miss leaks on fibers: set LSAN_OPTIONS=fast_unwind_on_malloc=0\n", stderr);
}

}  // namespace

Stack& Stack::make(std::size_t size, Body body, void* argument) {
  if (has_lsan() || has_tsan()) [[unlikely]] {
    size = std::min(size * sanitized_size_factor, FiberOptions::most_stack_size);
    if (has_lsan() && !has_asan()) warn_once_if_leaks_are_missed();
  }
  const StackMemory memory = take_stack(size);
  const int page_bits = std::countr_zero(static_cast<unsigned>(getpagesize()));
  const std::size_t colour = (reinterpret_cast<std::uintptr_t>(memory.bottom) >> page_bits) % stack_colours;
  return *::new (memory.top() - colour * cache_line - sizeof(Stack)) Stack(memory, body, argument);
}

[[gnu::always_inline]] inline Stack::Stack(StackMemory memory, Body body, void* argument) noexcept
    : memory_(memory),
      body_(body),
      argument_(argument),
      other_side_(boost::context::detail::make_fcontext(
          this, static_cast<std::size_t>(reinterpret_cast<char*>(this) - memory.bottom), begin)),
      is_sanitized_(has_lsan() || has_tsan()) {
  if (has_tsan()) sanitizers_.other_tsan_fiber = __tsan_create_fiber(0);
}

void Stack::destroy() noexcept {
  if (is_sanitized_) [[unlikely]]
    return destroy_sanitized();
  const StackMemory memory = memory_;
  std::destroy_at(this);
  return_stack(memory);
}

[[gnu::noinline]] void Stack::destroy_sanitized() noexcept {
  const StackMemory memory = memory_;
  if (has_tsan()) __tsan_destroy_fiber(sanitizers_.other_tsan_fiber);
  // The frames that made the last switch never return, and so never clear their red zones.
  if (has_asan()) {
    __asan_unpoison_memory_region(other_side_,
                                  static_cast<std::size_t>(memory.top() - static_cast<char*>(other_side_)));
  }
  if (has_lsan()) set_root(false);
  std::destroy_at(this);
  // Pointers left on the stack would hide this fiber's leaks while the next fiber runs on the same memory.
  if (has_lsan() && !has_asan()) madvise(memory.bottom, memory.size, MADV_DONTNEED);
  return_stack(memory);
}

void Stack::begin(Transfer from) noexcept {
  // Backtraces end at this frame.
#ifdef __x86_64__
  asm(".cfi_undefined rip");
#elif defined(__aarch64__)
  asm(".cfi_undefined x30");
#endif
  Stack& stack = *static_cast<Stack*>(from.data);
  stack.other_side_ = from.fctx;
  if (stack.is_sanitized_) stack.note_arrival();
  stack.body_(stack.argument_);
  if (stack.is_sanitized_) stack.leave_sanitized(true);
  suspend(stack);
  __builtin_unreachable();
}

// `ontop_fcontext` ends with a return, which matches the poller's call. `jump_fcontext` would end with a jump.
Stack::Transfer Stack::plain_exit(Stack* self) {
  return boost::context::detail::ontop_fcontext(self->other_side_, self, [](Transfer from) { return from; });
}

Stack::Transfer Stack::sanitized_exit(Stack* self) {
  self->leave_sanitized(false);
  return {self->other_side_, self};
}

// `suspend` relies on these two staying real calls, even under a link-time optimiser.
#if __has_cpp_attribute(gnu::noipa)
#define ROUSE_OPAQUE [[gnu::noipa]]
#else
#define ROUSE_OPAQUE [[gnu::noinline]]
#endif

ROUSE_OPAQUE StackExit exit_of(Stack& stack) noexcept {
  return reinterpret_cast<StackExit>(stack.is_sanitized_ ? Stack::sanitized_exit : Stack::plain_exit);
}

ROUSE_OPAQUE void note_poller(Stack& stack, void* position) noexcept { stack.other_side_ = position; }

#undef ROUSE_OPAQUE

void suspend_by_call(Stack& stack) noexcept {
  if (stack.is_sanitized_) return stack.leave_sanitized(false);
  stack.other_side_ = boost::context::detail::jump_fcontext(stack.other_side_, &stack).fctx;
}

// In enter_sanitized() and leave_sanitized(), no instrumented function may return between the call that tells
// ThreadSanitizer of the switch and the jump itself.

[[gnu::noinline]] void Stack::enter_sanitized() noexcept {
  if (has_asan()) {
    if (sanitizers_.inner_bottom == nullptr) {
      sanitizers_.inner_bottom = memory_.bottom;
      sanitizers_.inner_size = memory_.size;
    }
    __sanitizer_start_switch_fiber(&sanitizers_.outer_fake_stack, sanitizers_.inner_bottom, sanitizers_.inner_size);
  } else if (has_lsan()) {
    // LeakSanitizer goes on reading the thread's own stack, so the fiber's stack has to be a root.
    set_root(true);
    sanitizers_.suspended_side.clear();
  }
  if (has_tsan()) __tsan_switch_to_fiber(std::exchange(sanitizers_.other_tsan_fiber, __tsan_get_current_fiber()), 0);
  other_side_ = boost::context::detail::jump_fcontext(other_side_, this).fctx;
  if (has_asan())
    __sanitizer_finish_switch_fiber(sanitizers_.outer_fake_stack, &sanitizers_.inner_bottom, &sanitizers_.inner_size);
  // The suspended stack stays a root only if it cannot be copied, because each root slows down every leak
  // check and the removal of every other root. The copy needs memory, and needs to know where the stack ends.
  const bool left_from_here =
      std::less_equal<const void*>()(memory_.bottom, other_side_) && std::less<const void*>()(other_side_, this);
  if (has_lsan())
    set_root(!left_from_here || !sanitizers_.suspended_side.take(other_side_, this, sanitizers_.fake_stack));
}

[[gnu::noinline]] void Stack::leave_sanitized(bool for_good) noexcept {
  const Position outside = other_side_;
  if (has_asan()) {
    if (for_good) sanitizers_.fake_stack = nullptr;
    __sanitizer_start_switch_fiber(for_good ? nullptr : &sanitizers_.fake_stack, sanitizers_.outer_bottom,
                                   sanitizers_.outer_size);
  }
  if (has_tsan()) __tsan_switch_to_fiber(std::exchange(sanitizers_.other_tsan_fiber, __tsan_get_current_fiber()), 0);
  other_side_ = boost::context::detail::jump_fcontext(outside, this).fctx;
  note_arrival();
}

void Stack::note_arrival() noexcept {
  if (!has_asan()) return;
  __sanitizer_finish_switch_fiber(sanitizers_.fake_stack, &sanitizers_.outer_bottom, &sanitizers_.outer_size);
  // The poller's position is outside these bounds if the poller runs on another library's stack, of which the sanitizer
  // was not told.
  const void* outer_top = static_cast<const char*>(sanitizers_.outer_bottom) + sanitizers_.outer_size;
  if (std::less_equal<>()(sanitizers_.outer_bottom, other_side_) && std::less<>()(other_side_, outer_top)) {
    sanitizers_.suspended_side.take(other_side_, outer_top, sanitizers_.outer_fake_stack);
  }
}

void Stack::set_root(bool is_root) noexcept {
  if (std::exchange(sanitizers_.is_root, is_root) == is_root) return;
  (is_root ? __lsan_register_root_region : __lsan_unregister_root_region)(memory_.bottom, memory_.size);
}

}  // namespace rouse::detail
