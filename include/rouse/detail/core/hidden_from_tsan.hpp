#pragma once

namespace rouse::detail {

/// While this object lives, ThreadSanitizer does not check the calling thread's reads and writes. It still sees the
/// thread's releases and acquires.
class HiddenFromTsan {
 public:
  HiddenFromTsan() noexcept;
  HiddenFromTsan(const HiddenFromTsan&) = delete;
  HiddenFromTsan& operator=(const HiddenFromTsan&) = delete;
  ~HiddenFromTsan();
};

}  // namespace rouse::detail
