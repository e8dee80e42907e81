#pragma once

#include <cstddef>
#include <memory>

#include <rouse/detail/flow/branch.hpp>

namespace rouse::detail {

/// Drives many branches within one task. Each has a waker of its own, so a wake polls only the branch that it is for.
class FutureSet {
 public:
  /// True once no branch is left and no more are to come.
  bool step(Context& cx, bool cancel) noexcept;
  void describe(Inspector& inspector) const;

 protected:
  /// At most `limit` branches are under way at once. The first `prepared` of them start without an allocation, so that
  /// branches which exist already can always be drained.
  FutureSet(std::size_t limit, std::size_t prepared);
  FutureSet(FutureSet&&) noexcept = default;
  ~FutureSet() = default;

  /// Null once there are no more. `seat` is the place that it will take: that of a branch that has ended, or else the
  /// count of places so far.
  virtual Branch* next_branch(std::size_t seat) = 0;

  AllOrNothing rule_;

 private:
  class Seats;
  struct Seat;
  struct Leave {
    void operator()(Seats* seats) const noexcept;
  };

  Seat* seat_next_branch() noexcept;
  void advance(Seat& seat, Context& cx) noexcept;

  std::unique_ptr<Seats, Leave> seats_;
  std::size_t limit_;
  std::size_t under_way_ = 0;
  EntryCheck entry_;
  bool exhausted_ = false;
  bool draining_ = false;
};

}  // namespace rouse::detail
