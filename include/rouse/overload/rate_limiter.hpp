#pragma once

#include <cstddef>
#include <list>
#include <mutex>
#include <optional>

#include <rouse/core/future.hpp>
#include <rouse/time/sleep.hpp>

namespace rouse {

/// The options of a `RateLimiter`.
struct RateLimiterOptions {
  double rate = 0;        ///< Tokens a second. It must be set, and may be less than 1.
  std::size_t burst = 1;  ///< How many tokens the bucket holds.
};

/// A token bucket that starts full, and serves its waiters strictly in the order of their first polls. Any thread may
/// use a limiter, which must outlive the futures of `acquire`.
class RateLimiter {
  struct Request {
    std::size_t count;
    Clock::time_point wakes_at;  ///< When the waiter's own timer fires.
    Waker waker = {};
    std::optional<Clock::time_point> served_at = {};
  };
  using Requests = std::list<Request>;

 public:
  /// The future of `acquire`.
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Acquire {
   public:
    Acquire(Acquire&& other) noexcept;
    ~Acquire();

    Poll<void> poll(Context& cx);
    void describe(Inspector& inspector) const { inspector.waits_for("a RateLimiter"); }

   private:
    friend RateLimiter;
    Acquire(RateLimiter& limiter, std::size_t count) noexcept : limiter_(&limiter), count_(count) {}

    /// Returns `std::nullopt` if the caller now has its tokens, and otherwise the time of the next attempt.
    std::optional<Clock::time_point> take_or_wait(const Waker& waker);

    RateLimiter* limiter_;  ///< Null once the future has finished or been moved from.
    std::size_t count_;
    std::optional<Requests::iterator> request_;
    Sleep timer_{Clock::time_point()};
  };

  /// Makes a full bucket.
  ///
  /// Errors: throws `UsageError` unless the rate is positive and finite, and the burst is at least 1.
  explicit RateLimiter(const RateLimiterOptions& options);

  /// Waits until the earlier callers have been served and `count` tokens are there, and takes the tokens. A count of 0
  /// does not wait.
  ///
  /// Errors: throws `UsageError` if `count` is more than the burst.
  ///
  /// Cancel safety: a cancelled call has taken nothing, and the callers behind it move up. If its turn had already
  /// come, it gives back its tokens, less those that have come in since.
  Acquire acquire(std::size_t count = 1) ROUSE_LIFETIMEBOUND;

  /// Takes `count` tokens, unless there are too few or a caller of `acquire` waits for them.
  ///
  /// Errors: throws as `acquire` does.
  [[nodiscard("false means that no token was taken")]] bool try_acquire(std::size_t count = 1);

 private:
  void check_count(std::size_t count) const;

  // The caller of these four holds the lock.
  /// The time from which the bucket holds `count` tokens, were it large enough.
  Clock::time_point time_of(long double count) const noexcept;
  void discard_overflow(Clock::time_point now) noexcept;
  bool try_take(std::size_t count, Clock::time_point now) noexcept;
  /// Serves the requests that are due, and releases the lock while it calls a waker.
  void serve(Clock::time_point now, std::unique_lock<std::mutex>& guard) noexcept;

  const RateLimiterOptions options_;
  std::mutex mutex_;
  // The bucket was full at `full_at_`, and has given out `taken_` tokens since. Every time is computed from these two,
  // so rounding errors do not add up. The counts have a type that cannot overflow.
  Clock::time_point full_at_;
  long double taken_ = 0;
  long double wanted_ = 0;  ///< The sum of the counts in `waiting_`.
  /// A request that has moved up counts as served no earlier than this, although its tokens were there before.
  Clock::time_point last_cancellation_;
  Requests waiting_;
  Requests served_;  ///< The requests whose futures have not been polled since they were served.
};

}  // namespace rouse
