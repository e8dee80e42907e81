#pragma once

#include <cstddef>
#include <vector>

namespace rouse::detail {

/// LeakSanitizer reads only the stack that it believes a thread to be on. A `StackCopy` shows LeakSanitizer the
/// contents of the stack that is suspended.
class StackCopy {
 public:
  /// Replaces the copy with the words from `begin` to `end`. `fake_stack` is AddressSanitizer's fake stack for that
  /// stack, or null. Returns false if memory has run out.
  bool take(void* begin, const void* end, void* fake_stack) noexcept;
  void clear() noexcept;

 private:
  void append(void* begin, const void* end);

  /// LeakSanitizer searches the whole vector for pointers, so the words that are not in use are null.
  std::vector<void*> words_;
  std::size_t used_ = 0;
};

}  // namespace rouse::detail
