#pragma once

#include <initializer_list>
#include <memory>

#include <rouse/core/result.hpp>
#include <rouse/coro/task.hpp>

namespace rouse {
namespace detail {
class SignalSubscription;
}

/// Turns signals into futures. While any `Signals` is subscribed to a signal, rouse's handler replaces the earlier
/// handler, which is restored when the last such `Signals` is gone. No thread needs to block the signal, and no runtime
/// is needed.
class Signals {
 public:
  /// Subscribes to `signals`.
  ///
  /// Errors: `std::errc::invalid_argument` for an empty list, for a signal that cannot be caught, and for a fault such
  /// as `SIGSEGV`.
  static Result<Signals> watch(std::initializer_list<int> signals);

  /// Gives the number of a signal that has arrived since `watch`, and that no earlier call gave. Several deliveries of
  /// one signal may count as one. Each `Signals` that `watch` returned sees every signal, and copies of one `Signals`
  /// share the signals between them.
  ///
  /// Errors: the future throws `UsageError` if it is awaited in a simulation and the `Signals` is from outside, or the
  /// other way round.
  ///
  /// Cancel safety: a cancelled call has taken no signal.
  Task<int> next() const;

 private:
  std::shared_ptr<detail::SignalSubscription> subscription_;
};

}  // namespace rouse
