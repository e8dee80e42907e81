#pragma once

namespace rouse::detail {

class ForkQueue;

/// What the nested calls of `parallel` on one thread share. `detail/flow/fork.hpp` says how they use it.
struct ForkState {
  ForkQueue* queue = nullptr;  ///< Where forks are offered to thieves. Null if no other worker could steal them.
  unsigned depth = 0;          ///< How many calls of `parallel` are on the stack.
  /// How many forks run between two readings of the clock.
  unsigned between_checks = 0;
  /// How many are left until the next reading. Keep this field away from `depth`: g++ would merge the two loads, which
  /// stalls the CPU.
  unsigned until_check = 0;
  unsigned pauses = 0;  ///< Counts the forks that have yielded because a time slice had ended.
};

}  // namespace rouse::detail
