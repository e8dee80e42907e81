#pragma once

#include <atomic>
#include <cstdint>
#include <limits>

namespace rouse::detail {

class Wakeable;

/// How many ready primitives one poll, or one branch of a combinator, may use. It is high enough that the forced yield
/// costs under a nanosecond for each primitive, and low enough that a busy task gives way every few microseconds.
inline constexpr int poll_budget = 256;

/// How long `parallel` computes before other tasks get their turns. Resuming it costs a poll for each level.
inline constexpr std::int64_t slice_nanoseconds = 250'000;

/// The deadline of code that no timeout encloses.
inline constexpr std::int64_t no_deadline = std::numeric_limits<std::int64_t>::max();

/// Stands in for a core's flag, on a thread that has none. It is never set.
inline constinit std::atomic<bool> never_interrupted = false;

/// The state of the poll that a thread is in. The executor resets it before each poll, and futures reach it through
/// their `Context`.
struct PollState {
  /// The task that is being polled, or null between tasks.
  Wakeable* task = nullptr;
  /// When the time slice of `parallel` ends, in nanoseconds on the clock. Zero while no slice has begun.
  std::int64_t slice_end = 0;
  /// How many more primitives may be ready. It is negative once a future has been refused for the lack of budget.
  int budget = 0;
  /// The budget that each branch of a combinator gets. A simulation grants less, so that other tasks run between two
  /// awaits.
  int branch_budget = poll_budget;

  // A task that uses its own waker needs no atomic operation. These two record the use, and the executor applies them
  // to the task's state word when the poll ends.
  int own_references = 0;
  bool woke_self = false;

  // `yield_if_due` reads the clock at its first call in a poll, and then less and less often while its calls are quick.
  std::uint8_t calls_between_readings = 0;  ///< Zero until the first call.

  // A combinator sets one of these around the poll of a future that it owns.
  bool shielded = false;      ///< The future is inside a `shield`, so a shutdown spares what it spawns.
  bool is_in_select = false;  ///< The future is inside a branch of a `select` or a `race`.
  bool shares_slice = false;  ///< The future is inside a `parallel`, whose branches all use one time slice.

  /// A copy of `Context::is_unwinding`, which stands in when a user's combinator makes a context from a bare waker.
  bool is_unwinding = false;

  /// A future has had to wait for a lock. Only a simulation reads and clears this flag.
  bool waits_for_lock = false;

  /// The earliest deadline of the timeouts around the future, in nanoseconds on the clock. Whoever changes it restores
  /// it, so it is `no_deadline` between tasks.
  std::int64_t deadline = no_deadline;

  // These two are nanoseconds on the clock, and mean something only after the first call of `yield_if_due`.
  std::int64_t first_reading = 0;
  std::int64_t last_reading = 0;
  /// The monitor sets this flag now and then, so that calls that have become slow lead to a reading all the same.
  std::atomic<bool>* is_interrupted = &never_interrupted;
};

}  // namespace rouse::detail
