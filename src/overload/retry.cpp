#include <rouse/overload/retry.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>

#include <rouse/core/random.hpp>
#include <rouse/time/deadline.hpp>

#include "overload/options.hpp"

namespace rouse {
namespace {

constexpr double units_per_retry = 1e6;

double nanoseconds_in(Duration length) noexcept { return static_cast<double>(length.get().count()); }

/// A random number from 0 to 1.
double random_fraction() { return std::ldexp(static_cast<double>(rouse::random()), -64); }

}  // namespace

RetryBudget::RetryBudget(const RetryBudgetOptions& options)
    : deposit_(std::round(options.ratio * units_per_retry)),
      capacity_(static_cast<double>(options.burst) * units_per_retry),
      balance_(capacity_) {
  if (!std::isfinite(options.ratio) || options.ratio < 1 / units_per_retry) {
    detail::refuse_option("a RetryBudget's ratio", "a finite number of at least 0.000001", options.ratio);
  }
  detail::require_positive_count("a RetryBudget's burst", options.burst);
}

// The budget of a healthy backend is full, and its callers then write nothing.
void RetryBudget::deposit() noexcept {
  double balance = balance_;
  while (balance < capacity_ && !balance_.compare_exchange_weak(balance, std::min(balance + deposit_, capacity_))) {
  }
}

bool RetryBudget::try_withdraw() noexcept {
  for (double balance = balance_; balance >= units_per_retry;) {
    if (balance_.compare_exchange_weak(balance, balance - units_per_retry)) return true;
  }
  return false;
}

namespace detail {

RetrySchedule::RetrySchedule(const RetryPolicy& policy)
    : policy_(policy), delay_(nanoseconds_in(policy.initial_delay)) {
  if (policy.attempts != unlimited) require_positive_count("a RetryPolicy's attempts", policy.attempts);
  if (!std::isfinite(policy.multiplier) || policy.multiplier < 1) {
    refuse_option("a RetryPolicy's multiplier", "a finite number of at least 1", policy.multiplier);
  }
  if (std::isnan(policy.jitter) || policy.jitter < 0 || policy.jitter > 1) {
    refuse_option("a RetryPolicy's jitter", "from 0 to 1", policy.jitter);
  }
  if (policy.initial_delay.get() > policy.longest_delay.get()) {
    throw UsageError("a RetryPolicy's initial_delay must not be longer than its longest_delay");
  }
}

void RetrySchedule::begin() const noexcept {
  if (policy_.budget) policy_.budget->deposit();
}

std::optional<Duration> RetrySchedule::after_failure(std::error_code error) {
  if (++failures_ == policy_.attempts || (policy_.retry_if && !policy_.retry_if(error))) return std::nullopt;
  const Duration delay = std::chrono::duration<double, std::nano>(delay_ * (1 - policy_.jitter * random_fraction()));
  delay_ = std::min(delay_ * policy_.multiplier, nanoseconds_in(policy_.longest_delay));
  if (const std::optional<Clock::duration> left = time_left(); left && *left <= delay.get()) return std::nullopt;
  // The budget comes last, so that a call that gives up for another reason spends nothing.
  if (policy_.budget && !policy_.budget->try_withdraw()) return std::nullopt;
  return delay;
}

}  // namespace detail
}  // namespace rouse
