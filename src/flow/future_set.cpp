#include <rouse/detail/flow/future_set.hpp>

#include <deque>
#include <mutex>
#include <utility>

#include <rouse/detail/core/list.hpp>
#include <rouse/detail/core/spin_lock.hpp>

namespace rouse::detail {

/// A branch's waker. A seat is reused, so a stale waker can cause a needless poll of a later branch.
struct FutureSet::Seat final : Wakeable, ListLinks<Seat> {
  Seat(Seats& all, std::size_t position) noexcept : seats(all), index(position) {}

  void retain() noexcept override;
  void release() noexcept override;
  void wake_by_ref() noexcept override;
  void wake_under_lock(CountedWakeable*& postponed) noexcept override;

  Seats& seats;
  std::size_t index;
  Branch* branch = nullptr;
  Seat* next_vacant = nullptr;
};

/// Wakers keep this alive after the crowd is gone. Waking it wakes the crowd's task.
class FutureSet::Seats final : public CountedWakeable {
 public:
  void wake_by_ref() noexcept override { exchange_owner({}).wake(); }

  Waker exchange_owner(Waker owner) noexcept {
    const std::lock_guard guard(lock_);
    return std::exchange(owner_, std::move(owner));
  }

  /// False if it was marked already.
  bool mark_woken(Seat& seat) noexcept {
    const std::lock_guard guard(lock_);
    if (seat.is_linked()) return false;
    woken_.push_back(seat);
    ++woken_count_;
    return true;
  }

  std::size_t woken_count() noexcept {
    const std::lock_guard guard(lock_);
    return woken_count_;
  }

  /// There must be one.
  Seat& take_woken() noexcept {
    const std::lock_guard guard(lock_);
    --woken_count_;
    return *woken_.pop_front();
  }

  // Only the crowd touches these three.
  Seat& add() { return all.emplace_back(*this, all.size()); }
  std::deque<Seat> all;
  Seat* vacant = nullptr;

 private:
  SpinLock lock_;
  List<Seat> woken_;
  std::size_t woken_count_ = 0;
  Waker owner_;
};

void FutureSet::Seat::retain() noexcept { seats.retain(); }
void FutureSet::Seat::release() noexcept { seats.release(); }
void FutureSet::Seat::wake_by_ref() noexcept {
  if (seats.mark_woken(*this)) seats.wake_by_ref();
}
void FutureSet::Seat::wake_under_lock(CountedWakeable*& postponed) noexcept {
  seats.mark_woken(*this) ? seats.wake_under_lock(postponed) : seats.release();
}

void FutureSet::Leave::operator()(Seats* seats) const noexcept {
  seats->exchange_owner({});
  seats->release();
}

FutureSet::FutureSet(std::size_t limit, std::size_t prepared) : seats_(new Seats), limit_(limit) {
  for (Seat** end = &seats_->vacant; seats_->all.size() < prepared; end = &(*end)->next_vacant) *end = &seats_->add();
}

bool FutureSet::step(Context& cx, bool cancel) noexcept {
  if (cancel) {
    rule_.give_up();
  } else if (entry_.must_yield(cx)) {
    return false;
  }
  if (!seats_) return true;  // it was moved from
  const BranchBudget budget(cx);
  seats_->exchange_owner(cx.waker());

  // Those that are woken from now on wait for the next poll, or a branch that yields would keep this one going.
  std::size_t woken = seats_->woken_count();
  for (bool is_first = true;; is_first = false) {
    if (rule_.is_giving_up() && !std::exchange(draining_, true)) {
      for (Seat& seat : seats_->all) seats_->mark_woken(seat);
      woken = seats_->woken_count();
    }
    const bool has_room = !exhausted_ && under_way_ < limit_;
    if (woken == 0 && !has_room) return exhausted_ && under_way_ == 0;
    if (!is_first && !cx.spend_budget()) return false;

    // One of each in turn, so that neither kind starves the other.
    if (woken > 0) {
      --woken;
      advance(seats_->take_woken(), cx);
    }
    if (Seat* seat = has_room ? seat_next_branch() : nullptr) advance(*seat, cx);
  }
}

FutureSet::Seat* FutureSet::seat_next_branch() noexcept {
  try {
    if (!seats_->vacant) seats_->vacant = &seats_->add();
    Seat& seat = *seats_->vacant;
    seat.branch = next_branch(seat.index);
    if (seat.branch) {
      seats_->vacant = seat.next_vacant;
      ++under_way_;
      return &seat;
    }
  } catch (...) {
    rule_.fail(std::current_exception());
  }
  exhausted_ = true;
  return nullptr;
}

void FutureSet::advance(Seat& seat, Context& cx) noexcept {
  if (!seat.branch) return;
  const LentWaker waker(seat);
  Context own = cx.with_waker(waker.get());
  if (!seat.branch->take_turn(own, rule_.is_giving_up())) return;
  rule_.note(*std::exchange(seat.branch, nullptr));
  seat.next_vacant = std::exchange(seats_->vacant, &seat);
  --under_way_;
}

void FutureSet::describe(Inspector& inspector) const {
  if (!seats_) return;
  for (const Seat& seat : seats_->all) {
    if (seat.branch) describe_as_branch(*seat.branch, inspector);
  }
}

}  // namespace rouse::detail
