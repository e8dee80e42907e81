#include "fiber/stack_copy.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "core/leak_checker.hpp"

// Only AddressSanitizer defines this function, and only AddressSanitizer makes fake stacks.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak]] void* __asan_addr_is_in_fake_stack(void* fake_stack, void* address, void** begin, void** end);

namespace rouse::detail {

bool StackCopy::take(void* begin, const void* end, void* fake_stack) noexcept {
  clear();
  try {
    append(begin, end);
    // To catch a use after return, AddressSanitizer keeps local variables in frames on a fake stack, to which the real
    // stack points. Those frames are copied too.
    for (std::size_t left = fake_stack ? used_ : 0; left > 0; --left) {
      void* frame_begin = nullptr;
      void* frame_end = nullptr;
      if (__asan_addr_is_in_fake_stack(fake_stack, words_[left - 1], &frame_begin, &frame_end)) {
        append(frame_begin, frame_end);
      }
    }
  } catch (const std::bad_alloc&) {
    return false;
  }
  return true;
}

void StackCopy::clear() noexcept { std::fill_n(words_.data(), std::exchange(used_, 0), nullptr); }

[[gnu::no_sanitize_address]] void StackCopy::append(void* begin, const void* end) {
  const auto count = static_cast<std::size_t>(static_cast<void* const*>(end) - static_cast<void**>(begin));
  if (used_ + count > words_.size()) {
    std::vector<void*> larger(2 * (used_ + count));
    // LeakSanitizer treats an ignored object as a root, and so searches it for pointers.
    __lsan_ignore_object(static_cast<const void*>(larger.data()));
    std::ranges::copy(words_, larger.begin());
    words_.swap(larger);
  }
  // `volatile` keeps the loop from becoming a memcpy(), which AddressSanitizer would check against the frames' red
  // zones.
  const auto* from = static_cast<void* const volatile*>(begin);
  void** to = words_.data() + std::exchange(used_, used_ + count);
  for (std::size_t i = 0; i < count; ++i) to[i] = from[i];
}

}  // namespace rouse::detail
