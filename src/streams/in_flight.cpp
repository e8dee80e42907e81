// Only the task that polls the stream touches the set and its slots. A slot's waker may be called from any thread, even
// after the set is gone, and touches only the `WakeQueue`, under its mutex.
#include <rouse/detail/streams/in_flight.hpp>

#include <bit>
#include <mutex>
#include <utility>

#include <rouse/core/budget.hpp>

namespace rouse::detail {

/// The indices of the slots that were woken. No wake is lost, because `collect` empties the queue and sets the
/// consumer's waker in one critical section: an earlier wake is collected, and a later wake finds that waker.
class FuturesInFlight::WakeQueue {
 public:
  /// What a slot's waker wakes. Slots are reused, so a stale waker can cause a needless poll of a later future.
  struct Target {
    void wake() const noexcept { queue->push(index).wake(); }
    std::shared_ptr<WakeQueue> queue;
    std::size_t index;
  };

  /// Makes sure that `push` needs no memory for any index below `slots`.
  void reserve(std::size_t slots) {
    const std::lock_guard guard(mutex_);
    indices_.reserve(slots);
    is_queued_.resize(slots);
  }

  /// Returns the consumer's waker, for the caller to wake outside the lock. Only the first wake after `collect` gets
  /// it.
  Waker push(std::size_t index) noexcept {
    const std::lock_guard guard(mutex_);
    if (!is_queued_[index]) indices_.push_back(index);
    is_queued_[index] = true;
    return std::move(consumer_);
  }

  /// Replaces the contents of `due`, which must have room for every slot.
  void collect(std::vector<std::size_t>& due, Waker consumer) noexcept {
    const std::lock_guard guard(mutex_);
    due.assign(indices_.begin(), indices_.end());
    indices_.clear();
    for (const std::size_t index : due) is_queued_[index] = false;
    std::swap(consumer_, consumer);  // The old waker is dropped after the lock is released.
  }

 private:
  std::mutex mutex_;
  std::vector<std::size_t> indices_;
  std::vector<bool> is_queued_;
  Waker consumer_;
};

FuturesInFlight::FuturesInFlight(std::size_t limit, bool is_ordered)
    : woken_(std::make_shared<WakeQueue>()), limit_(limit), is_ordered_(is_ordered) {}

// A stale waker keeps the queue alive, and must not keep the consumer's task alive with it.
FuturesInFlight::~FuturesInFlight() { woken_->collect(due_, Waker()); }

void FuturesInFlight::add_slot(std::unique_ptr<Slot> slot) {
  const std::size_t index = slots_.size();
  // The queues double whenever the slots have filled them, so that a wake never allocates.
  if (std::has_single_bit(index + 1)) {
    woken_->reserve(2 * index + 1);
    due_.reserve(2 * index + 1);
  }
  slot->waker_ = make_waker(std::make_shared<WakeQueue::Target>(WakeQueue::Target{woken_, index}));
  vacant_ = slots_.emplace_back(std::move(slot)).get();
}

void FuturesInFlight::start(Context& cx) noexcept {
  Slot& slot = *std::exchange(vacant_, vacant_->next_);
  slot.is_running_ = true;
  ++used_;
  ++running_;
  if (is_ordered_) enqueue(slot);
  step(slot, cx);
}

void FuturesInFlight::run(Context& cx) noexcept {
  const BranchBudget budget(cx);
  // The queue is collected only once, or a future that yields would keep this loop going for ever.
  for (bool has_collected = false;;) {
    if (polled_ < due_.size()) {
      if (!cx.spend_budget()) return;
      Slot& slot = *slots_[due_[polled_++]];
      if (slot.is_running_) step(slot, cx);
    } else {
      if (std::exchange(has_collected, true)) return;
      woken_->collect(due_, cx.waker());
      polled_ = 0;
    }
  }
}

void FuturesInFlight::step(Slot& slot, Context& cx) noexcept {
  Slot::Step outcome = Slot::Step::cancelled;
  try {
    Context own = cx.with_waker(slot.waker_);
    const BranchBudget budget(own);
    outcome = slot.step(own, is_draining_);
  } catch (...) {
    failure_.add(std::current_exception());
  }
  if (outcome == Slot::Step::pending) return;
  slot.drop_future();
  slot.is_running_ = false;
  if (--running_ == 0) is_draining_ = false;
  if (outcome == Slot::Step::cancelled) give_up();
  if (has_given_up_) return slot.drop_result();
  if (!is_ordered_) enqueue(slot);
}

void FuturesInFlight::enqueue(Slot& slot) noexcept {
  slot.next_ = nullptr;
  (first_ != nullptr ? last_->next_ : first_) = &slot;
  last_ = &slot;
}

FuturesInFlight::Slot* FuturesInFlight::take() {
  failure_.rethrow();
  if (has_given_up_) throw Cancelled();
  if (first_ == nullptr) return nullptr;
  Slot* slot = std::exchange(first_, first_->next_);
  slot->next_ = std::exchange(vacant_, slot);
  --used_;
  return slot;
}

void FuturesInFlight::drain() noexcept {
  if (running_ == 0 || std::exchange(is_draining_, true)) return;
  for (const std::unique_ptr<Slot>& slot : slots_) {
    if (slot->is_running_) slot->waker_.wake_by_ref();
  }
}

void FuturesInFlight::give_up() noexcept {
  if (std::exchange(has_given_up_, true)) return;
  // A result may hold a lock that the drain of another future waits for.
  for (const std::unique_ptr<Slot>& slot : slots_) slot->drop_result();
  drain();
}

void FuturesInFlight::describe(Inspector& inspector) const {
  if (inspector.is_brief()) return;
  for (const std::unique_ptr<Slot>& slot : slots_) {
    if (!slot->is_running_) continue;
    inspector.enter_branch();
    slot->describe(inspector);
    inspector.leave_branch();
  }
}

}  // namespace rouse::detail
