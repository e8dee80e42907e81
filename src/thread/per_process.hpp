// State that belongs to the whole process, and so has to survive a `fork()` by any thread at any moment.
//
// Two things are ruled out. A function's static with a guard stays locked in the child if another thread was
// initialising it. A fork handler that is registered on first use misses a fork that has already begun, so all are
// registered when the library is loaded.
#pragma once

#include <atomic>
#include <memory>

namespace rouse::detail {

/// For `[[gnu::constructor]]`: the earliest that is not reserved, and so before the static objects of users.
inline constexpr int before_static_objects = 101;

/// Changes in the child of a `fork()`, where no thread that was started earlier exists.
unsigned fork_generation() noexcept;

/// This process's `T`, made by the first call. The child of a `fork()` makes another, since the parent's may be locked
/// and has no threads there. It is never destroyed, so it works while the process exits.
template <class T, class Make>
T& per_process(Make make) {
  struct Instance {
    unsigned generation;
    Instance* from_parent;  ///< Keeps it reachable, for leak checkers.
    T value;
  };
  static constinit std::atomic<Instance*> newest = nullptr;
  Instance* seen = newest;
  if (seen != nullptr && seen->generation == fork_generation()) return seen->value;
  std::unique_ptr<Instance> made(new Instance{fork_generation(), seen, make()});
  return (newest.compare_exchange_strong(seen, made.get()) ? made.release() : seen)->value;
}

}  // namespace rouse::detail
