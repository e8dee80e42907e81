#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <system_error>

#include <rouse/runtime/scheduler.hpp>
#include <rouse/time/clock.hpp>

namespace rouse {
namespace detail {
class RetrySchedule;
}

/// The options of a `RetryBudget`.
struct RetryBudgetOptions {
  double ratio = 0.1;      ///< How many retries each call of `retry` earns.
  std::size_t burst = 10;  ///< How many retries the budget starts with, and can save up.
};

/// Limits the retries of all the calls that share it. `n` calls make at most `burst + ratio * n` retries between them.
/// Any thread may use a budget, which must outlive those calls.
class RetryBudget {
 public:
  /// Makes a budget that holds `burst` retries.
  ///
  /// Errors: throws `UsageError` unless the ratio is finite and at least 0.000001, and the burst is at least 1.
  explicit RetryBudget(const RetryBudgetOptions& options = {});

 private:
  friend class detail::RetrySchedule;

  void deposit() noexcept;
  bool try_withdraw() noexcept;

  // These count whole millionths of a retry, so that ten deposits of 0.1 pay for a retry exactly.
  const double deposit_;
  const double capacity_;
  std::atomic<double> balance_;
};

/// When and how often `retry` tries again.
// Every member is trivially destructible, because g++ 12 would destroy any other twice if the policy were written
// inside a `co_await` expression.
struct RetryPolicy {
  /// The most attempts, the first included. It may be `unlimited`.
  std::size_t attempts = 3;
  Duration initial_delay = std::chrono::milliseconds(100);  ///< The delay before the second attempt.
  double multiplier = 2;                                    ///< Each delay is this many times the one before.
  Duration longest_delay = std::chrono::seconds(30);
  /// The largest share of a delay that is taken off at random, from 0 to 1.
  double jitter = 1;
  /// Says whether an error is worth another attempt. If it is null, every error is.
  bool (*retry_if)(std::error_code) = nullptr;
  RetryBudget* budget = nullptr;  ///< If it is null, no budget limits the retries.
};

}  // namespace rouse
