// State that belongs to the whole process, and so has to survive a `fork()` by any thread at any moment.
//
// Two usual techniques are ruled out:
// - A function's static variable with a guard. The guard stays locked in the child if another thread was initialising
//   the variable.
// - A fork handler that is registered on first use, which misses a fork that has already begun. All of the library's
//   fork handlers are registered when the library is loaded.
#pragma once

#include <atomic>
#include <memory>

namespace rouse::detail {

/// The earliest priority for `[[gnu::constructor]]` that is not reserved. A function with this priority runs before
/// users' static objects are constructed.
inline constexpr int before_static_objects = 101;

/// A number that changes in the child of a `fork()`, where none of the threads that were started earlier exists.
unsigned fork_generation() noexcept;

/// This process's `T`, which the first call makes. The child of a `fork()` makes another `T`, since the parent's may be
/// locked and has no threads in the child. The object is never destroyed, so it works while the process exits.
template <class T, class Make>
T& per_process(Make make) {
  struct Instance {
    unsigned generation;
    Instance* from_parent;  ///< Keeps the parent's instance reachable, for leak checkers.
    T value;
  };
  static constinit std::atomic<Instance*> newest = nullptr;
  Instance* seen = newest;
  if (seen != nullptr && seen->generation == fork_generation()) return seen->value;
  std::unique_ptr<Instance> made(new Instance{fork_generation(), seen, make()});
  return (newest.compare_exchange_strong(seen, made.get()) ? made.release() : seen)->value;
}

}  // namespace rouse::detail
