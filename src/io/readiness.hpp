// Records whether a system call on a descriptor is worth trying, and which futures wait until it is.
//
// Any thread may make calls, report events or close the descriptor. One spin lock guards every field, and is released
// for the system call itself.
//
// epoll is edge-triggered here, so an event that is forgotten never comes again. A caller therefore notes the count of
// events before its system call, and after `EAGAIN` marks the descriptor as not ready only if the count is unchanged.
#pragma once

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <system_error>
#include <type_traits>

#include <rouse/detail/io/handle.hpp>

#include "core/chaos.hpp"
#include "io/system.hpp"

namespace rouse::detail {

/// The result of a non-blocking system call, as the kernel gives it: a count, or a negated `errno`.
using Raw = long;

inline Result<std::size_t> to_result(Raw raw) {
  if (raw < 0) return to_error(raw);
  return static_cast<std::size_t>(raw);
}

/// What a call tells `Readiness::attempt`.
struct CallResult {
  CallResult(Raw result, bool drained = false) noexcept : raw(result), is_drained(drained) {}

  Raw raw;
  /// The call has succeeded, and has shown that the kernel has no more data. That saves the call that would give
  /// `EAGAIN`.
  bool is_drained;
};

/// What a call that only asks poll(2) tells `Readiness::attempt`. Its `EAGAIN` makes only other checks wait, because
/// poll(2) wants more room than a write needs, and with `SO_RCVLOWAT` more bytes than a read needs.
struct CheckResult : CallResult {
  using CallResult::CallResult;
};

class Readiness {
 public:
  struct Event {
    bool readable = false;
    bool writable = false;
    bool unusual = false;  ///< A hang-up, an error or urgent data. After those, a short read may leave more to read.
  };

  /// Repeats `call` until it gives something other than `EAGAIN`, or until the descriptor is not ready and the future
  /// has to wait. After `EINTR` the call is repeated if `may_retry()` is true. Otherwise the answer is pending, and
  /// `may_retry` must have arranged a wake.
  template <class Call, class MayRetry = std::true_type>
  Poll<Result<std::size_t>> attempt(Direction direction, Waiter& waiter, const Waker& waker, Call call,
                                    MayRetry may_retry = {}) {
    constexpr bool is_check = std::is_same_v<std::invoke_result_t<Call&>, CheckResult>;
    Side& side = side_of(direction);
    for (;;) {
      std::uint32_t edges = 0;
      {
        Locked locked(lock_);
        if (!failure_ && (!side.ready || (is_check && side.check_has_failed))) {
          side.waiters.wait(waiter, waker, locked);
          return pending;
        }
        side.waiters.leave(waiter);
        if (failure_) return Result<std::size_t>(*failure_);
        edges = side.edges;
        ++side.calls_begun;
      }
      const Raw result = end_call(side, edges, call(), is_check);
      if (result != -EAGAIN && result != -EINTR) return to_result(result);
      if (result == -EINTR && !may_retry()) return pending;
    }
  }

  /// Makes the call once, and gives `EAGAIN` as an error. The call is made even if the descriptor is not ready: the
  /// event may still be on its way, and none comes for a descriptor that no future has waited for.
  template <class Call>
  Result<std::size_t> try_once(Direction direction, Call call) {
    Side& side = side_of(direction);
    std::unique_lock guard(lock_);
    if (failure_) return *failure_;
    const std::uint32_t edges = side.edges;
    ++side.calls_begun;
    guard.unlock();
    return to_result(end_call(side, edges, call()));
  }

  /// Makes a call that never has to wait, or fails with `Errc::closed`. For `wait_for_calls` the call counts as a
  /// write.
  template <class Call>
  Result<void> use(Call call) {
    std::unique_lock guard(lock_);
    if (failure_ == Errc::closed) return Errc::closed;
    ++side_of(Direction::out).calls_begun;
    guard.unlock();
    const CallEnd end{*this};
    return call();
  }

  void withdraw(Direction direction, Waiter& waiter) noexcept {
    const std::lock_guard guard(lock_);
    side_of(direction).waiters.leave(waiter);
  }

  void notify(Event event) noexcept {
    Locked locked(lock_);
    saw_unusual_ = saw_unusual_ || event.unusual;
    if (event.readable) side_of(Direction::in).signal(locked);
    if (event.writable) side_of(Direction::out).signal(locked);
  }

  /// Makes every attempt fail from now on. Returns false if the descriptor was closed already.
  bool fail(Errc failure) noexcept {
    Locked locked(lock_);
    if (failure_ == Errc::closed) return false;
    failure_ = failure;
    for (Side& side : sides_) side.signal(locked);
    return true;
  }

  /// Returns true for the first caller. No call is under way afterwards, so the file descriptor can be closed.
  bool close() noexcept {
    const bool is_first = fail(Errc::closed);
    wait_for_calls(Direction::in);
    wait_for_calls(Direction::out);
    return is_first;
  }

  /// Waits until as many calls in `direction` have ended as had begun on entry. No call blocks, so the wait is short.
  void wait_for_calls(Direction direction) noexcept {
    const Side& side = side_of(direction);
    std::optional<std::uint32_t> begun;
    for (unsigned attempt = 0;; back_off(attempt++)) {
      const std::lock_guard guard(lock_);
      if (!begun) begun = side.calls_begun;
      if (static_cast<std::int32_t>(side.calls_ended - *begun) >= 0) return;  // the counts wrap
    }
  }

 private:
  struct CallEnd {
    ~CallEnd() {
      const std::lock_guard guard(readiness.lock_);
      readiness.side_of(Direction::out).end_call();
    }
    Readiness& readiness;
  };

  /// The state of one direction.
  struct Side {
    void signal(Locked& locked) noexcept {
      ready = true;
      check_has_failed = false;
      ++edges;
      waiters.wake_all(locked);
    }

    void end_call() noexcept {
      ROUSE_ASSERT(calls_ended != calls_begun, "a call ends once, and only after it has begun");
      ++calls_ended;
    }

    WaitList waiters;
    std::uint32_t edges = 0;  ///< The count of events.
    std::uint32_t calls_begun = 0;
    std::uint32_t calls_ended = 0;
    bool ready = true;  ///< Starts as true, because a first try is cheaper than waiting for the first event.
    bool check_has_failed = false;  ///< A `CheckResult` has been `EAGAIN` since the latest event.
  };

  /// `edges` is the count of events from before the call.
  [[gnu::always_inline]] Raw end_call(Side& side, std::uint32_t edges, CallResult result,
                                      bool is_check = false) noexcept {
    racy_point();
    const std::lock_guard guard(lock_);
    side.end_call();
    if ((result.raw == -EAGAIN || (result.is_drained && !saw_unusual_)) && edges == side.edges) {
      if (is_check) {
        side.check_has_failed = true;
      } else {
        side.ready = false;
      }
    }
    return result.raw;
  }

  Side& side_of(Direction direction) noexcept { return sides_[static_cast<std::size_t>(direction)]; }

  SpinLock lock_;
  bool saw_unusual_ = false;
  std::optional<Errc> failure_;
  std::array<Side, 2> sides_;
};

}  // namespace rouse::detail
