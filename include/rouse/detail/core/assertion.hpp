#pragma once

namespace rouse::detail {

/// Prints the invariant that was broken, and aborts.
[[noreturn]] void assertion_failed(const char* invariant, const char* file, int line) noexcept;

}  // namespace rouse::detail

/// States an invariant of the library. Only builds that define `ROUSE_ASSERTIONS` evaluate the condition, as the
/// sanitizer builds and the models do. A user's mistake needs `throw_usage_error` or `fatal`, which every build has.
#ifdef ROUSE_ASSERTIONS
#define ROUSE_ASSERT(condition, invariant) \
  ((condition) ? void() : ::rouse::detail::assertion_failed(invariant, __FILE__, __LINE__))
#else
#define ROUSE_ASSERT(condition, invariant) static_cast<void>(sizeof(static_cast<bool>(condition)))
#endif
