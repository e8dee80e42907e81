#include "fiber/stack.hpp"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <new>

#include <rouse/core/atomics.hpp>
#include <rouse/fiber/fiber.hpp>

// Each is null unless the program, not necessarily the library, was built with its sanitizer.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom, std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** old_bottom, std::size_t* old_size);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* start, std::size_t size);
[[gnu::weak]] void* __asan_addr_is_in_fake_stack(void* fake_stack, void* address, void** begin, void** end);
[[gnu::weak]] void __lsan_ignore_object(const void* block);
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
[[gnu::weak]] void __tsan_destroy_fiber(void* fiber);
}
// NOLINTEND(readability-identifier-naming)

namespace rouse::detail {
namespace {

/// A sanitizer's frames are several times as large.
constexpr std::size_t sanitized_size_factor = 4;
/// Stacks start at this many different places in their top page, or the tops of all would compete for a few cache sets.
constexpr std::size_t stack_colours = 16;

bool has_asan() noexcept { return __sanitizer_start_switch_fiber != nullptr; }
bool has_tsan() noexcept { return __tsan_create_fiber != nullptr; }

[[gnu::no_sanitize_address]] void append_words(std::vector<void*>& words, void* begin, void* end) {
  for (auto* word = static_cast<void* volatile*>(begin); word < static_cast<void**>(end); ++word)
    words.push_back(+*word);
}

}  // namespace

Stack& Stack::make(std::size_t size, Body body, void* argument) {
  if (has_asan() || has_tsan()) size = std::min(size * sanitized_size_factor, FiberOptions::most_stack_size);
  const StackMemory memory = take_stack(size);
  const std::size_t colour = reinterpret_cast<std::uintptr_t>(memory.bottom) / 4096 % stack_colours;
  return *::new (memory.top() - colour * cache_line - sizeof(Stack)) Stack(memory, body, argument);
}

Stack::Stack(StackMemory memory, Body body, void* argument) noexcept
    : memory_(memory),
      body_(body),
      argument_(argument),
      other_side_(boost::context::detail::make_fcontext(
          this, static_cast<std::size_t>(reinterpret_cast<char*>(this) - memory.bottom), begin)),
      is_sanitized_(has_asan() || has_tsan()) {
  if (has_tsan()) sanitizers_.other_tsan_fiber = __tsan_create_fiber(0);
}

void Stack::destroy() noexcept {
  const StackMemory memory = memory_;
  if (has_tsan()) __tsan_destroy_fiber(sanitizers_.other_tsan_fiber);
  // The frames that made the last switch never return, and so never clear their red zones.
  if (has_asan()) {
    __asan_unpoison_memory_region(other_side_,
                                  static_cast<std::size_t>(memory.top() - static_cast<char*>(other_side_)));
  }
  std::destroy_at(this);
  return_stack(memory);
}

void Stack::begin(boost::context::detail::transfer_t from) noexcept {
#ifdef __x86_64__
  asm(".cfi_undefined rip");  // backtraces end here
#endif
  Stack& stack = *static_cast<Stack*>(from.data);
  stack.other_side_ = from.fctx;
  if (stack.is_sanitized_) stack.note_arrival();
  stack.body_(stack.argument_);
  if (stack.is_sanitized_) stack.leave_sanitized(true);
  stack.change_sides();
  __builtin_unreachable();
}

// In these two, no instrumented function may return between telling ThreadSanitizer and the jump.

void Stack::enter_sanitized() noexcept {
  void* own_fake_stack = nullptr;
  if (has_asan()) __sanitizer_start_switch_fiber(&own_fake_stack, memory_.bottom, memory_.size);
  if (has_tsan()) __tsan_switch_to_fiber(std::exchange(sanitizers_.other_tsan_fiber, __tsan_get_current_fiber()), 0);
  other_side_ = boost::context::detail::jump_fcontext(other_side_, this).fctx;
  if (has_asan()) {
    __sanitizer_finish_switch_fiber(own_fake_stack, nullptr, nullptr);
    copy_for_leak_checker();
  }
}

void Stack::leave_sanitized(bool for_good) noexcept {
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
  if (has_asan()) {
    __sanitizer_finish_switch_fiber(sanitizers_.fake_stack, &sanitizers_.outer_bottom, &sanitizers_.outer_size);
  }
}

void Stack::copy_for_leak_checker() noexcept {
  std::vector<void*>& words = sanitizers_.words;
  words.clear();
  append_words(words, other_side_, this);
  // To catch a use after return, AddressSanitizer keeps locals in frames elsewhere, to which the stack points.
  for (std::size_t left = sanitizers_.fake_stack ? words.size() : 0; left > 0; --left) {
    void* begin = nullptr;
    void* end = nullptr;
    if (__asan_addr_is_in_fake_stack(sanitizers_.fake_stack, words[left - 1], &begin, &end)) {
      append_words(words, begin, end);
    }
  }
  __lsan_ignore_object(static_cast<const void*>(words.data()));  // which makes it a root
}

}  // namespace rouse::detail
