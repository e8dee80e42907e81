// Each waiter sets a timer of its own, for the time at which it is due if nobody ahead of it is cancelled. Whoever
// takes the lock serves every request that is due. So a waiter that is polled late, or never again, keeps nobody
// waiting beyond that time.
//
// A cancellation makes the requests behind it due earlier. Only the first in the queue is woken to move its timer, and
// each later one when it becomes the first, so that a cancellation costs the same however long the queue is. The price
// is that a first waiter that is never polled again leaves the others to their old timers, or to the next caller.
#include <rouse/overload/rate_limiter.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <string>
#include <utility>

#include "overload/options.hpp"

namespace rouse {

RateLimiter::RateLimiter(const RateLimiterOptions& options) : options_(options) {
  if (!std::isfinite(options.rate) || options.rate <= 0) {
    detail::refuse_option("a RateLimiter's rate", "a positive and finite number", options.rate);
  }
  detail::require_positive_count("a RateLimiter's burst", options.burst);
}

RateLimiter::Acquire RateLimiter::acquire(std::size_t count) {
  check_count(count);
  return {*this, count};
}

bool RateLimiter::try_acquire(std::size_t count) {
  check_count(count);
  const Clock::time_point now = Clock::now();
  std::unique_lock guard(mutex_);
  serve(now, guard);
  return try_take(count, now);
}

void RateLimiter::check_count(std::size_t count) const {
  if (count <= options_.burst) return;
  throw UsageError("a RateLimiter with a burst of " + std::to_string(options_.burst) + " can never give " +
                   std::to_string(count) + " tokens at once: raise the burst, or split the request");
}

Clock::time_point RateLimiter::time_of(long double count) const noexcept {
  const long double missing = taken_ + count - static_cast<long double>(options_.burst);
  if (missing <= 0) return Clock::time_point::min();
  const std::chrono::duration<long double, std::nano> refill(std::round(missing * std::nano::den / options_.rate));
  return Duration(refill).after(full_at_);
}

void RateLimiter::discard_overflow(Clock::time_point now) noexcept {
  if (time_of(options_.burst) >= now) return;
  full_at_ = now;
  taken_ = 0;
}

bool RateLimiter::try_take(std::size_t count, Clock::time_point now) noexcept {
  if (count == 0) return true;
  if (!waiting_.empty()) return false;
  discard_overflow(now);
  if (time_of(count) > now) return false;
  taken_ += count;
  return true;
}

// The bucket does not overflow here. Each request counts as served at its due time, so late timers cost no tokens.
void RateLimiter::serve(Clock::time_point now, std::unique_lock<std::mutex>& guard) noexcept {
  while (!waiting_.empty()) {
    Request& first = waiting_.front();
    // Rounding must not make a request due after its timer, or the waiter would spin.
    if (const Clock::time_point due = std::min(time_of(first.count), first.wakes_at); due <= now) {
      taken_ += first.count;
      wanted_ -= first.count;
      first.served_at = std::max(due, last_cancellation_);
      served_.splice(served_.end(), waiting_, waiting_.begin());
    } else if (due < first.wakes_at) {
      first.wakes_at = due;
    } else {
      return;
    }
    if (Waker waker = std::move(first.waker)) {
      guard.unlock();
      waker.wake();
      guard.lock();
    }
  }
}

RateLimiter::Acquire::Acquire(Acquire&& other) noexcept
    : limiter_(std::exchange(other.limiter_, nullptr)),
      count_(other.count_),
      request_(std::exchange(other.request_, std::nullopt)),
      timer_(std::move(other.timer_)) {}

RateLimiter::Acquire::~Acquire() {
  if (!request_) return;
  RateLimiter& limiter = *limiter_;
  const Clock::time_point now = Clock::now();
  Waker own;  // It is destroyed outside the lock.
  std::unique_lock guard(limiter.mutex_);
  own = std::move((*request_)->waker);
  // The outcome must not depend on whether anybody has looked at the queue since this request was due.
  limiter.serve(now, guard);
  if (const std::optional<Clock::time_point> served_at = (*request_)->served_at) {
    limiter.served_.erase(*request_);
    // The tokens that have come in since the request was served might have overflowed, had it not made room for them.
    // To give those back as well would allow more than a burst at once.
    const std::chrono::duration<long double> held = now - *served_at;
    limiter.taken_ -= count_ - std::clamp<long double>(held.count() * limiter.options_.rate, 0, count_);
  } else {
    limiter.waiting_.erase(*request_);
    limiter.wanted_ -= count_;
  }
  limiter.last_cancellation_ = now;
  limiter.serve(now, guard);
}

Poll<void> RateLimiter::Acquire::poll(Context& cx) {
  if (limiter_ == nullptr) throw UsageError("a RateLimiter's acquire() was polled again after it had finished");
  if (!cx.spend_budget()) return pending;
  while (const std::optional<Clock::time_point> next_attempt = take_or_wait(cx.waker())) {
    if (timer_.deadline() != *next_attempt) timer_ = sleep_until(*next_attempt);
    if (timer_.poll(cx).is_pending()) return pending;
  }
  timer_ = sleep_until(Clock::time_point());
  limiter_ = nullptr;
  return ready;
}

std::optional<Clock::time_point> RateLimiter::Acquire::take_or_wait(const Waker& waker) {
  RateLimiter& limiter = *limiter_;
  const Clock::time_point now = Clock::now();
  Waker previous;  // It is destroyed outside the lock.
  std::unique_lock guard(limiter.mutex_);
  if (request_) previous = std::move((*request_)->waker);
  limiter.serve(now, guard);

  if (!request_) {
    if (limiter.try_take(count_, now)) return std::nullopt;
    const Clock::time_point due = limiter.time_of(limiter.wanted_ + count_);
    request_ = limiter.waiting_.insert(limiter.waiting_.end(), {.count = count_, .wakes_at = due});
    limiter.wanted_ += count_;
  }
  Request& request = **request_;
  if (request.served_at) {
    limiter.served_.erase(*std::exchange(request_, std::nullopt));
    return std::nullopt;
  }
  request.waker = waker;
  return request.wakes_at;
}

}  // namespace rouse
