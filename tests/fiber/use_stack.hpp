#pragma once

#include <array>
#include <cstddef>

namespace rouse::test {

inline constexpr std::size_t kilobyte = 1024;

/// Uses about `kilobytes` of stack.
[[gnu::noinline]] inline std::size_t use_stack(std::size_t kilobytes) {
  std::array<volatile char, kilobyte> frame{};
  const std::size_t below = kilobytes > 1 ? use_stack(kilobytes - 1) : 0;
  return below + 1 + frame[below % kilobyte];
}

}  // namespace rouse::test
