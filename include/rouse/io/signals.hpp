#pragma once

#include <initializer_list>
#include <memory>

#include <rouse/core/result.hpp>
#include <rouse/coro/task.hpp>

namespace rouse {
namespace detail {
class SignalSubscription;
}

/// Turns signals into futures. While one watches a signal, rouse's handler stands in for the earlier one, which comes
/// back when the last is gone. No thread needs to block the signal, and no runtime is needed.
class Signals {
 public:
  /// Fails with `std::errc::invalid_argument` for none, for one that cannot be caught, and for a fault like `SIGSEGV`.
  static Result<Signals> watch(std::initializer_list<int> signals);

  /// The number of a signal that has come since `watch`, and that no earlier call gave. Several of one kind may count
  /// as one. Each `watch` sees them all; its copies share them.
  ///
  /// Cancel safety: a cancelled call has taken no signal.
  Task<int> next() const;

 private:
  std::shared_ptr<detail::SignalSubscription> subscription_;
};

}  // namespace rouse
