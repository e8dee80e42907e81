#include <rouse/detail/core/hidden_from_tsan.hpp>

// ThreadSanitizer's interface. The symbols are null in a program that does not use it.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
[[gnu::weak]] void AnnotateIgnoreReadsBegin(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreReadsEnd(const char* file, int line);
}
// NOLINTEND(readability-identifier-naming)

namespace rouse::detail {

HiddenFromTsan::HiddenFromTsan() noexcept {
  if (AnnotateIgnoreReadsBegin != nullptr) AnnotateIgnoreReadsBegin(__FILE__, __LINE__);  // This covers writes too.
}

HiddenFromTsan::~HiddenFromTsan() {
  if (AnnotateIgnoreReadsEnd != nullptr) AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
}

}  // namespace rouse::detail
