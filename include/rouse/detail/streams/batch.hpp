#pragma once

#include <cstddef>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include <rouse/detail/streams/adapter.hpp>
#include <rouse/time/sleep.hpp>

namespace rouse::detail {

/// The stage of `streams::batch`. adapter.hpp says what a stage is.
template <class S>
class BatchStage : public StreamStage<S> {
 public:
  using Item = std::vector<ItemOf<S>>;
  struct Wait : StreamInput<S>::Wait {
    std::optional<Sleep> timer;
  };

  BatchStage(S&& source, std::size_t max_size, std::optional<Duration> max_wait)
      : StreamStage<S>(std::forward<S>(source)), max_size_(max_size), max_wait_(max_wait) {}

  bool advance(Wait& wait, Context& cx) {
    const std::size_t size_before = items_.size();
    while (items_.size() < max_size_) {
      if (!this->input_.fill(wait, cx)) return is_due(wait, cx, items_.size() > size_before);
      // The end or an exception stays in the input, and follows the items that came before it.
      if (this->input_.item() == nullptr) break;
      if (items_.empty() && max_wait_) deadline_ = max_wait_->after(Clock::now());
      items_.push_back(*this->input_.take());
      // A source that is always ready may still be slow.
      if (is_overdue()) break;
    }
    return true;
  }

  std::optional<Item> take() {
    if (items_.empty()) {
      this->input_.take();
      return std::nullopt;
    }
    // `items_` keeps its memory, so a batch costs one allocation of the right size, however large `max_size_` is.
    Item batch(std::make_move_iterator(items_.begin()), std::make_move_iterator(items_.end()));
    items_.clear();
    return batch;
  }

  bool close(Wait& wait, Context& cx, StreamFailure& failure) noexcept {
    items_.clear();
    wait.timer.reset();
    return this->input_.close(wait, cx, failure);
  }

  static void describe(const Wait& wait, Inspector& inspector) {
    if (!wait.timer) return wait.describe(inspector);
    wait.describe_as_branch(inspector);
    inspector.enter_branch();
    inspector.waits_for("the deadline of a batch");
    inspector.leave_branch();
  }

 private:
  bool is_overdue() const noexcept {
    return max_wait_ && max_wait_->get() > Clock::duration::zero() && Clock::now() >= deadline_;
  }

  /// Decides whether to give a batch that is not full, now that the source has answered pending.
  bool is_due(Wait& wait, Context& cx, bool has_grown) {
    if (items_.empty() || !max_wait_) return false;
    // A source that only ran out of budget has more items ready, which are worth a yield while the batch grows.
    if (max_wait_->get() == Clock::duration::zero()) return !has_grown || cx.spend_budget();
    // The timer needs budget to answer, and a busy source may never leave it any.
    if (is_overdue()) return true;
    if (!wait.timer) wait.timer.emplace(Deadline(deadline_));
    return wait.timer->poll(cx).is_ready();
  }

  Item items_;
  std::size_t max_size_;
  std::optional<Duration> max_wait_;
  Clock::time_point deadline_;  ///< Valid while there are items, if there is a `max_wait_`.
};

}  // namespace rouse::detail
