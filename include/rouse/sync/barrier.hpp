#pragma once

#include <cstddef>
#include <source_location>

#include <rouse/core/future.hpp>
#include <rouse/detail/sync/made_at.hpp>
#include <rouse/detail/sync/wait_list.hpp>

namespace rouse {

/// Makes tasks wait until a given number of them have arrived, releases them, and starts a new round. A barrier must
/// outlive its waiters.
class Barrier {
  void withdraw(detail::Waiter& waiter) noexcept;

 public:
  /// The future of `wait`.
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Wait {
   public:
    explicit Wait(Barrier& barrier) noexcept : waiting_(barrier) {}
    Poll<bool> poll(Context& cx) noexcept;
    Drain<bool> poll_cancel(Context& cx) noexcept;
    void describe(Inspector& inspector) const { waiting_.describe(inspector, "a Barrier", "Barrier"); }

   private:
    detail::Waiting<Barrier, &Barrier::withdraw> waiting_;
  };

  /// Makes a barrier whose rounds each take `parties` tasks.
  ///
  /// Errors: throws `std::invalid_argument` if `parties` is 0.
  explicit Barrier(std::size_t parties, detail::MadeAt made = std::source_location::current());

  /// Waits until the round is complete. The task arrives when the future is first polled. The result is true for one
  /// task of each round, the last to arrive.
  ///
  /// Errors: none.
  ///
  /// Cancel safety: a cancelled call has no effect, because its arrival is taken back. If its round is already
  /// complete, the call finishes instead.
  ///
  /// Needs draining: no, but the drain gives the result if the round is already complete.
  Wait wait() noexcept ROUSE_LIFETIMEBOUND { return Wait(*this); }

 private:
  friend class detail::Waiting<Barrier, &Barrier::withdraw>;

  /// Returns false if the waiter's round is already complete.
  bool take_back_arrival(detail::Waiter& waiter) noexcept;

  detail::SpinLock lock_;
  const std::size_t parties_;
  std::size_t arrived_ = 0;
  detail::WaitList waiters_;
  std::source_location made_at_;
};

}  // namespace rouse
