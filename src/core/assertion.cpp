#include <rouse/detail/core/assertion.hpp>

#include <cstdio>
#include <cstdlib>

namespace rouse::detail {

void assertion_failed(const char* invariant, const char* file, int line) noexcept {
  std::fprintf(stderr, "rouse: this invariant was broken, at %s:%d: %s\n", file, line, invariant);
  std::abort();
}

}  // namespace rouse::detail
