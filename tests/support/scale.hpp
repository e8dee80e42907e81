// How much a test may do in this build.
#pragma once

#include <algorithm>

#ifdef __has_feature
#define ROUSE_HAS_FEATURE(name) __has_feature(name)
#else
#define ROUSE_HAS_FEATURE(name) 0
#endif

namespace rouse::test {

#if defined(__SANITIZE_ADDRESS__) || ROUSE_HAS_FEATURE(address_sanitizer)
inline constexpr bool under_asan = true;
#else
inline constexpr bool under_asan = false;
#endif

#if defined(__SANITIZE_THREAD__) || ROUSE_HAS_FEATURE(thread_sanitizer)
inline constexpr bool under_tsan = true;
#else
inline constexpr bool under_tsan = false;
#endif

#ifdef ROUSE_UNDER_QEMU
inline constexpr bool under_qemu = true;
#else
inline constexpr bool under_qemu = false;
#endif

inline constexpr unsigned seconds_before_a_hang = 180;

/// `count`, or a fiftieth of it under a sanitizer, or a tenth under qemu.
constexpr int scaled(int count) {
  if (under_asan || under_tsan) return std::max(count / 50, 1);
  return under_qemu ? std::max(count / 10, 1) : count;
}

}  // namespace rouse::test
