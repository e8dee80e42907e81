// Only the task that polls a set touches the set and its branches. A branch's waker may be called from any thread, so
// the table's lock guards the queue of woken slots and the waker of that task.
#include <rouse/detail/flow/future_set.hpp>

#include <deque>
#include <mutex>
#include <utility>

#include <rouse/detail/core/list.hpp>
#include <rouse/detail/core/spin_lock.hpp>
#include <rouse/detail/sync/waker_slot.hpp>

namespace rouse::detail {

/// The place of one branch, and that branch's waker. Slots are reused, so a stale waker can cause a needless poll of a
/// later branch.
struct FutureSet::Slot final : Wakeable, ListLinks<Slot> {
  Slot(SlotTable& all, std::size_t position) noexcept : table(all), index(position) {}

  void retain() noexcept override;
  void release() noexcept override;
  void wake_by_ref() noexcept override;
  void wake_under_lock(CountedWakeable*& postponed) noexcept override;

  SlotTable& table;
  std::size_t index;
  Branch* branch = nullptr;
  Slot* next_vacant = nullptr;
};

/// The slots of a set. The branches' wakers keep the table alive, even after the set is gone. Waking the table wakes
/// the task that polls the set.
class FutureSet::SlotTable final : public CountedWakeable {
 public:
  void wake_by_ref() noexcept override {
    Locked locked(lock_);
    owner_.wake(locked);
  }

  void set_owner(const Waker& owner) noexcept {
    Locked locked(lock_);
    owner_.set(owner, locked);
  }

  /// Queues the slot for a poll. Returns false if the slot was queued already.
  bool mark_woken(Slot& slot) noexcept {
    const std::lock_guard guard(lock_);
    if (slot.is_linked()) return false;
    woken_.push_back(slot);
    ++woken_count_;
    return true;
  }

  std::size_t woken_count() noexcept {
    const std::lock_guard guard(lock_);
    return woken_count_;
  }

  Slot& take_woken() noexcept {
    const std::lock_guard guard(lock_);
    ROUSE_ASSERT(woken_count_ > 0 && !woken_.is_empty(), "the set takes no more woken slots than it has counted");
    --woken_count_;
    return *woken_.pop_front();
  }

  // Only the set uses these three members, and it does so without the lock.
  Slot& add() { return all.emplace_back(*this, all.size()); }
  std::deque<Slot> all;
  Slot* vacant = nullptr;

 private:
  SpinLock lock_;
  List<Slot> woken_;
  std::size_t woken_count_ = 0;
  WakerSlot owner_;
};

void FutureSet::Slot::retain() noexcept { table.retain(); }
void FutureSet::Slot::release() noexcept { table.release(); }
void FutureSet::Slot::wake_by_ref() noexcept {
  if (table.mark_woken(*this)) table.wake_by_ref();
}
void FutureSet::Slot::wake_under_lock(CountedWakeable*& postponed) noexcept {
  table.mark_woken(*this) ? table.wake_under_lock(postponed) : table.release();
}

void FutureSet::ReleaseTable::operator()(SlotTable* table) const noexcept {
  table->set_owner({});
  table->release();
}

FutureSet::FutureSet(std::size_t limit, std::size_t prepared) : table_(new SlotTable), limit_(limit) {
  for (Slot** end = &table_->vacant; table_->all.size() < prepared; end = &(*end)->next_vacant) *end = &table_->add();
}

bool FutureSet::step(Context& cx, bool cancel) noexcept {
  if (cancel) {
    rule_.give_up();
  } else if (entry_.must_yield(cx)) {
    return false;
  }
  if (!table_) return true;  // the set was moved from
  const BranchBudget budget(cx);
  table_->set_owner(cx.waker());

  // A branch that is woken from now on waits for the next poll. Otherwise a branch that yields would keep this loop
  // going for ever.
  std::size_t woken = table_->woken_count();
  for (bool is_first = true;; is_first = false) {
    if (rule_.is_giving_up() && !std::exchange(draining_, true)) {
      for (Slot& slot : table_->all) table_->mark_woken(slot);
      woken = table_->woken_count();
    }
    const bool has_room = !exhausted_ && under_way_ < limit_;
    if (woken == 0 && !has_room) return exhausted_ && under_way_ == 0;
    if (!is_first && !cx.spend_budget()) return false;

    // Woken branches and new branches take turns, so that neither kind starves the other.
    if (woken > 0) {
      --woken;
      advance(table_->take_woken(), cx);
    }
    if (Slot* slot = has_room ? place_next_branch() : nullptr) advance(*slot, cx);
  }
}

FutureSet::Slot* FutureSet::place_next_branch() noexcept {
  try {
    if (!table_->vacant) table_->vacant = &table_->add();
    Slot& slot = *table_->vacant;
    ROUSE_ASSERT(slot.branch == nullptr, "a vacant slot holds no branch");
    slot.branch = next_branch(slot.index);
    if (slot.branch) {
      table_->vacant = slot.next_vacant;
      ++under_way_;
      return &slot;
    }
  } catch (...) {
    rule_.fail(std::current_exception());
  }
  exhausted_ = true;
  return nullptr;
}

void FutureSet::advance(Slot& slot, Context& cx) noexcept {
  if (!slot.branch) return;
  const LentWaker waker(slot);
  Context own = cx.with_waker(waker.get());
  if (!slot.branch->take_turn(own, rule_.is_giving_up())) return;
  rule_.note(*std::exchange(slot.branch, nullptr));
  slot.next_vacant = std::exchange(table_->vacant, &slot);
  --under_way_;
}

void FutureSet::describe(Inspector& inspector) const {
  if (!table_ || inspector.is_brief()) return;
  for (const Slot& slot : table_->all) {
    if (slot.branch) describe_as_branch(*slot.branch, inspector);
  }
}

}  // namespace rouse::detail
