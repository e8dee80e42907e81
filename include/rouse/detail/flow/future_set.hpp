#pragma once

#include <cstddef>
#include <memory>

#include <rouse/detail/flow/branch.hpp>

namespace rouse::detail {

/// Polls many branches within one task. Each branch has its own waker, so only the branches that were woken are polled.
class FutureSet {
 public:
  /// Polls or drains the branches. Returns true once every branch has ended and `next_branch` has no more.
  bool step(Context& cx, bool cancel) noexcept;
  void describe(Inspector& inspector) const;

 protected:
  /// At most `limit` branches are under way at once. `prepared` slots are allocated now, so that branches which exist
  /// already can be drained even if memory runs out later.
  FutureSet(std::size_t limit, std::size_t prepared);
  FutureSet(FutureSet&&) noexcept = default;
  ~FutureSet() = default;

  /// Returns the next branch to start, or null once there are no more. `slot` is the index that the branch will have.
  /// That is either the index of a branch that has ended, or the lowest index that has not been used yet.
  virtual Branch* next_branch(std::size_t slot) = 0;

  AllOrNothing rule_;

 private:
  class SlotTable;
  struct Slot;
  struct ReleaseTable {
    void operator()(SlotTable* table) const noexcept;
  };

  /// Puts the next branch in a vacant slot. Returns null if there is no next branch, or if making it threw.
  Slot* place_next_branch() noexcept;
  void advance(Slot& slot, Context& cx) noexcept;

  std::unique_ptr<SlotTable, ReleaseTable> table_;
  std::size_t limit_;
  std::size_t under_way_ = 0;
  EntryCheck entry_;
  bool exhausted_ = false;
  bool draining_ = false;
};

}  // namespace rouse::detail
