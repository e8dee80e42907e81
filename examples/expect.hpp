#pragma once

#include <cstdlib>
#include <iostream>
#include <string_view>

/// Prints a claim that an example makes, and ends the program if the claim is false.
inline void expect(bool holds, std::string_view claim) {
  std::cout << (holds ? "  ok      " : "  FAILED  ") << claim << '\n' << std::flush;
  if (!holds) std::_Exit(EXIT_FAILURE);
}
