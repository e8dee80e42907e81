// What a poll can reach beside its waker. Executors fill this record in around a poll.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace rouse::detail {

class FiberCore;
class ForkQueue;
class Network;
class Scheduler;
class Simulation;
class Timers;
class Wakeable;
class Worker;
struct LocalBinding;

/// How many ready primitives one poll, or one branch of a combinator, may use. High enough that the forced yield costs
/// under a nanosecond for each, low enough that a busy task gives way every few microseconds.
inline constexpr int poll_budget = 256;

/// How long `parallel` computes before other tasks get their turns. Coming back costs a poll for each level.
inline constexpr std::int64_t fork_slice_nanoseconds = 250'000;

/// The next number of a SplitMix64 generator.
std::uint64_t split_mix(std::uint64_t& state) noexcept;

struct Ambient {
  Scheduler* scheduler = nullptr;  ///< Where `spawn` goes.
  Worker* worker = nullptr;
  Wakeable* task = nullptr;    ///< The task being polled.
  Timers* timers = nullptr;    ///< Null for the system's clock and timer thread.
  ForkQueue* forks = nullptr;  ///< Null if nobody could steal.
  Network* network = nullptr;  ///< Null for the system's.
  Simulation* simulation = nullptr;
  FiberCore* fiber = nullptr;  ///< The innermost one being polled.
  const LocalBinding* locals = nullptr;
  std::uint64_t random_state = 0;
  int budget = 0;  ///< Negative once a future has been refused for the lack of it.
  /// What each branch of a combinator gets. A simulation grants less, to let other tasks run between two awaits.
  int branch_budget = poll_budget;
  // What `task` does with its own waker needs no atomic operation, and is settled when the poll ends.
  int own_references = 0;
  bool woke_self = false;
  bool shielded = false;
  bool is_in_select = false;  ///< A branch of a `select` or a `race` is being polled.
  bool unwinding = false;     ///< A `Task` is being drained, and will destroy its frames.
  bool has_drained = false;   ///< Set by each drain that is more than a no-op. Clear it to find out.

  // The state of `parallel`.
  unsigned fork_depth = 0;
  unsigned forks_between_checks = 0;
  unsigned forks_until_check = 0;  ///< Not next to the depth, or g++ loads both at once, which stalls.
  unsigned fork_pauses = 0;
  std::int64_t fork_slice_end = 0;  ///< Zero between slices.

  /// A number below `bound`, from the thread's own generator.
  std::size_t random_below(std::size_t bound) noexcept { return split_mix(random_state) % bound; }
};

/// The calling thread's record. It is out of line so that all shared libraries see one record, and so that a fiber
/// that has changed threads cannot keep the old address.
Ambient& ambient() noexcept;

/// Gives a variable another value until the end of the block.
template <class T>
class Override {
 public:
  Override(T& variable, std::type_identity_t<T> value) noexcept
      : variable_(variable), saved_(std::exchange(variable, value)) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { variable_ = saved_; }

 private:
  T& variable_;
  T saved_;
};

}  // namespace rouse::detail
