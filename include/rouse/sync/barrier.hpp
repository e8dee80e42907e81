#pragma once

#include <cstddef>

#include <rouse/core/future.hpp>
#include <rouse/detail/sync/wait_list.hpp>

namespace rouse {

/// Holds tasks until a given number have arrived, and then starts over. It must outlive its waiters.
class Barrier {
  void withdraw(detail::Waiter& waiter) noexcept;

 public:
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Wait {
   public:
    explicit Wait(Barrier& barrier) noexcept : waiting_(barrier) {}
    Poll<bool> poll(Context& cx) noexcept;
    Drain<bool> poll_cancel(Context& cx) noexcept;
    void describe(Inspector& inspector) const { inspector.waits_for("a Barrier"); }

   private:
    detail::Waiting<Barrier, &Barrier::withdraw> waiting_;
  };

  /// Throws `std::invalid_argument` for none.
  explicit Barrier(std::size_t parties);

  /// Arrives at its first poll. It gives true to one task of each round, the last to arrive.
  ///
  /// Cancel safety: a cancelled call had no effect: its arrival is taken back. If the round is complete, it finishes.
  Wait wait() noexcept { return Wait(*this); }

 private:
  /// False if its round is complete.
  bool take_back_arrival(detail::Waiter& waiter) noexcept;

  detail::SpinLock lock_;
  const std::size_t parties_;
  std::size_t arrived_ = 0;
  detail::WaitList waiters_;
};

}  // namespace rouse
