#include <rouse/detail/sync/permits.hpp>

#include <algorithm>
#include <chrono>
#include <exception>
#include <mutex>

namespace rouse::detail {
namespace {

/// A waiter whose wake or reservation has expired gets its next reservation after this few overtakings.
constexpr std::uint16_t overtakings_after_expiry = 4;
/// The period of the timer. It is longer than a woken task normally waits for a worker, and short enough that the
/// waiters behind an abandoned future are only briefly delayed.
constexpr std::chrono::milliseconds expiry_tick{10};
/// Limits the doubling of a reservation, to about two days, so that its count of ticks cannot overflow.
constexpr std::uint16_t most_expiries = 24;

constexpr std::size_t saturating_subtract(std::size_t a, std::size_t b) noexcept { return a > b ? a - b : 0; }

}  // namespace

Permits::~Permits() {
  if (sole_waiter_) enqueue_sole_waiter();  // the list's destructor then reports the user's mistake
  for (unsigned attempt = 0;; back_off(attempt++)) {
    const std::lock_guard guard(lock_);
    stop_timer();
    if (!timer_armed_in_) return;
  }
}

bool Permits::may_take(std::size_t count, const Waiter* taker) const noexcept {
  return count <=
         (reserver_ != nullptr && reserver_ != taker ? saturating_subtract(available_, reserver_->wants) : available_);
}

bool Permits::take_contended(std::size_t count, Locked& locked) noexcept {
  if (!may_take(count, nullptr)) return false;
  if (sole_waiter_) enqueue_sole_waiter();
  available_ -= count;
  note_overtaking();
  if (reserver_) dispatch(locked);
  return true;
}

bool Permits::take_queued(std::size_t count, Waiter& waiter, const Waker& waker, Locked& locked) noexcept {
  ROUSE_ASSERT(!waiter.is_waiting || waiter.wants == count, "a waiter wants the same count at every poll");
  if (sole_waiter_) enqueue_sole_waiter();
  if (waiter.is_waiting && may_take(count, &waiter)) {
    available_ -= count;
    if (contended_ && oldest() != &waiter) note_overtaking();
    leave(waiter, locked);
    return true;
  }
  if (!std::exchange(waiter.is_waiting, true)) {
    waiter.wants = count;
    waiter.ticket = tickets_++;
  }
  waiter.waker.set(waker, locked);
  if (waiter.woken) dequeue(waiter);
  if (!waiter.is_linked()) unwoken_.add(waiter);
  dispatch(locked);
  return false;
}

void Permits::leave(Waiter& waiter, Locked& locked) noexcept {
  if (sole_waiter_) enqueue_sole_waiter();
  waiter.is_waiting = false;
  if (waiter.is_linked()) {
    if (oldest() == &waiter) overtakings_ = 0;
    if (reserver_ == &waiter) reserver_ = nullptr;
    dequeue(waiter);
  }
  // Even a waiter that was out of the queue may just have overtaken another waiter, whose new reservation needs the
  // timer.
  if (contended_) dispatch(locked);
}

void Permits::wake_all(Locked& locked) noexcept {
  if (sole_waiter_) enqueue_sole_waiter();
  reserver_ = nullptr;
  overtakings_ = 0;
  while (Waiter* waiter = woken_.front()) dequeue(*waiter);
  while (Waiter* waiter = unwoken_.oldest()) {
    unwoken_.remove(*waiter);
    waiter->waker.wake(locked);
  }
  dispatch(locked);
}

void Permits::close(Locked& locked) noexcept {
  wake_all(locked);
  closed_ = contended_ = true;
  overtaking_limit_ = 0;
}

Waiter* Permits::oldest() const noexcept {
  Waiter* woken = woken_.front();
  Waiter* unwoken = unwoken_.oldest();
  return woken != nullptr && (unwoken == nullptr || woken->ticket < unwoken->ticket) ? woken : unwoken;
}

void Permits::note_overtaking() noexcept {
  if (reserver_ != nullptr || ++overtakings_ < overtaking_limit_) return;
  overtakings_ = 0;
  reserver_ = oldest();
  // One tick is added because the timer may be running already, so that its first tick comes at once.
  reservation_ticks_ = 1 + (1U << reserver_->expiries);
}

void Permits::enqueue_sole_waiter() noexcept {
  ROUSE_ASSERT(unwoken_.is_empty() && woken_.is_empty() && reserver_ == nullptr,
               "beside a sole waiter there is no other waiter and no reservation");
  Waiter& waiter = *std::exchange(sole_waiter_, nullptr);
  waiter.ticket = tickets_++;
  if (!waiter.woken) return unwoken_.add(waiter);
  woken_.push_back(waiter);
  wanted_by_woken_ += waiter.wants;
}

void Permits::dequeue(Waiter& waiter) noexcept {
  if (!std::exchange(waiter.woken, false)) return unwoken_.remove(waiter);
  wanted_by_woken_ -= waiter.wants;
  woken_.remove(waiter);
}

void Permits::wake(Waiter& waiter, Locked& locked) noexcept {
  ROUSE_ASSERT(!waiter.woken, "a waiter is woken once between two polls");
  unwoken_.remove(waiter);
  woken_.push_back(waiter);
  waiter.woken = true;
  wanted_by_woken_ += waiter.wants;
  waiter.waker.wake(locked);
}

void Permits::dispatch(Locked& locked) noexcept {
  ROUSE_ASSERT(sole_waiter_ == nullptr, "the slow paths begin by moving a sole waiter to a list");
  ROUSE_ASSERT(reserver_ == nullptr || reserver_->is_linked(), "the waiter with the reservation is in the queue");
  if (!unwoken_.is_empty() && available_ > 0) wake_waiters_that_fit(locked);
  contended_ = !unwoken_.is_empty() || !woken_.is_empty();
  bool woken_hold_others_up = true;
  if (timer_armed_in_) {
    if (!contended_) stop_timer();
  } else if ((reserver_ != nullptr || (!unwoken_.is_empty() && !woken_.is_empty())) && !start_timer()) {
    // Nothing can expire without the timer, so no waiter may hold up another. Every waiter that fits is woken.
    woken_hold_others_up = false;
    reserver_ = nullptr;
    while (Waiter* waiter = unwoken_.oldest(available_)) wake(*waiter, locked);
  }
  if (unwoken_.is_empty()) {
    wakes_above_ = never;
  } else {
    wakes_above_ = (woken_hold_others_up ? wanted_by_woken_ : 0) + unwoken_.least_wanted() - 1;
    if (reserver_ != nullptr && !reserver_->woken) wakes_above_ = std::min(wakes_above_, reserver_->wants - 1);
  }
  overtaking_limit_ = contended_ && oldest()->expiries > 0 ? overtakings_after_expiry : overtakings_before_reservation;
}

void Permits::wake_waiters_that_fit(Locked& locked) noexcept {
  std::size_t spare = saturating_subtract(available_, wanted_by_woken_);
  if (reserver_ != nullptr && !reserver_->woken) {
    spare = saturating_subtract(spare, reserver_->wants);
    if (reserver_->wants <= available_) wake(*reserver_, locked);
  }

  while (Waiter* waiter = unwoken_.oldest(spare)) {
    spare -= waiter->wants;
    wake(*waiter, locked);
  }
}

bool Permits::start_timer() noexcept {
  try {
    timer_armed_in_ = &current_timers();
  } catch (const std::exception&) {
    return false;
  }
  const Clock::time_point now = timer_armed_in_->now();
  timer_.deadline = now + expiry_tick;
  timer_armed_in_->arm(timer_, Waker(this), now);
  return true;
}

// If the timer has fired and its wake is under way, `timer_armed_in_` stays set until that wake clears it.
void Permits::stop_timer() noexcept {
  if (timer_armed_in_ != nullptr && (timer_armed_in_->disarm(timer_) || !timer_.fired)) timer_armed_in_ = nullptr;
}

// A tick of the timer. It expires every wake except the reserver's, and the reservation if its time is up.
void Permits::wake_and_release() noexcept {
  Locked locked(lock_);
  timer_armed_in_ = nullptr;
  if (sole_waiter_ || closed_) return;  // the timer fired for waiters that have left
  if (reserver_ != nullptr && --reservation_ticks_ == 0) {
    Waiter& expired = *std::exchange(reserver_, nullptr);
    expired.expiries = std::min<std::uint16_t>(expired.expiries + 1, most_expiries);
    if (!expired.woken) wake(expired, locked);  // a future that is still polled then rejoins the queue
  }
  for (Waiter* next = woken_.front(); next != nullptr;) {
    Waiter& waiter = *std::exchange(next, woken_.after(*next));
    if (&waiter == reserver_) continue;
    dequeue(waiter);
    // This lowers the waiter's overtaking limit. Otherwise a task that always takes longer than a tick to run might
    // never stay in the queue for long enough to get a reservation.
    waiter.expiries = std::max<std::uint16_t>(waiter.expiries, 1);
  }
  dispatch(locked);
}

}  // namespace rouse::detail
