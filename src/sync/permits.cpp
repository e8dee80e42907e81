#include <rouse/detail/sync/permits.hpp>

#include <algorithm>
#include <chrono>
#include <exception>
#include <mutex>

namespace rouse::detail {
namespace {

/// A reservation forces a context switch, which this many operations pay for.
constexpr std::uint32_t overtakings_before_reservation = 64;
/// A waiter whose reservation was too short gets the next one sooner.
constexpr std::uint32_t overtakings_after_lapse = 4;
/// Longer than a woken task normally waits for a worker, and short enough to be no more than a hiccup.
constexpr std::chrono::milliseconds lapse_tick{10};
constexpr std::uint16_t most_lapses = 24;

constexpr std::size_t minus(std::size_t a, std::size_t b) noexcept { return a > b ? a - b : 0; }

}  // namespace

Permits::~Permits() {
  if (loner_) line_up_loner();  // so that its list complains
  for (unsigned attempt = 0;; back_off(attempt++)) {
    const std::lock_guard guard(lock_);
    stop_timer();
    if (!timer_set_in_) return;
  }
}

bool Permits::may_take(std::size_t count, const Waiter* taker) const noexcept {
  return count <= (reserver_ != nullptr && reserver_ != taker ? minus(available_, reserver_->wants) : available_);
}

bool Permits::take_contended(std::size_t count, Locked& locked) noexcept {
  if (!may_take(count, nullptr)) return false;
  if (loner_) line_up_loner();
  available_ -= count;
  note_overtaking();
  if (reserver_) dispatch(locked);
  return true;
}

bool Permits::take_in_line(std::size_t count, Waiter& waiter, const Waker& waker, Locked& locked) noexcept {
  if (loner_) line_up_loner();
  if (waiter.enrolled && may_take(count, &waiter)) {
    available_ -= count;
    if (contended_ && oldest() != &waiter) note_overtaking();
    leave(waiter, locked);
    return true;
  }
  if (!std::exchange(waiter.enrolled, true)) {
    waiter.wants = count;
    waiter.ticket = tickets_++;
  }
  waiter.set_waker(waker, locked);
  if (waiter.woken) step_out(waiter);
  if (!waiter.is_linked()) asleep_.add(waiter);
  dispatch(locked);
  return false;
}

void Permits::leave(Waiter& waiter, Locked& locked) noexcept {
  if (loner_) line_up_loner();
  waiter.enrolled = false;
  if (waiter.is_linked()) {
    if (oldest() == &waiter) overtakings_ = 0;
    if (reserver_ == &waiter) reserver_ = nullptr;
    step_out(waiter);
  }
  // Even one that was out of the line may just have overtaken another, whose new reservation needs its timer.
  if (contended_) dispatch(locked);
}

void Permits::wake_all(Locked& locked) noexcept {
  if (loner_) line_up_loner();
  reserver_ = nullptr;
  overtakings_ = 0;
  while (Waiter* waiter = woken_.front()) step_out(*waiter);
  while (Waiter* waiter = asleep_.oldest()) {
    asleep_.remove(*waiter);
    locked.wake_later(std::move(waiter->waker));
  }
  dispatch(locked);
}

Waiter* Permits::oldest() const noexcept {
  Waiter* woken = woken_.front();
  Waiter* asleep = asleep_.oldest();
  return woken != nullptr && (asleep == nullptr || woken->ticket < asleep->ticket) ? woken : asleep;
}

void Permits::note_overtaking() noexcept {
  if (reserver_ != nullptr) return;
  if (++overtakings_ < (has_ticked_ ? overtakings_after_lapse : overtakings_before_reservation)) return;
  Waiter* overtaken = oldest();
  if (overtaken->lapses == 0 && overtakings_ < overtakings_before_reservation) return;
  overtakings_ = 0;
  reserver_ = overtaken;
  reservation_ticks_ = 1 + (1U << overtaken->lapses);  // the first tick may come at once
}

void Permits::line_up_loner() noexcept {
  Waiter& waiter = *std::exchange(loner_, nullptr);
  waiter.ticket = tickets_++;
  if (!waiter.woken) return asleep_.add(waiter);
  woken_.push_back(waiter);
  promised_ += waiter.wants;
}

void Permits::step_out(Waiter& waiter) noexcept {
  if (!std::exchange(waiter.woken, false)) return asleep_.remove(waiter);
  promised_ -= waiter.wants;
  woken_.remove(waiter);
}

void Permits::wake(Waiter& waiter, Locked& locked) noexcept {
  asleep_.remove(waiter);
  woken_.push_back(waiter);
  waiter.woken = true;
  promised_ += waiter.wants;
  locked.wake_later(std::move(waiter.waker));
}

void Permits::dispatch(Locked& locked) noexcept {
  if (!asleep_.is_empty() && available_ > 0) wake_those_who_fit(locked);
  contended_ = !asleep_.is_empty() || !woken_.is_empty();
  if (timer_set_in_) {
    if (!contended_) stop_timer();
  } else if ((reserver_ != nullptr || (!asleep_.is_empty() && !woken_.is_empty())) && !start_timer()) {
    // Nothing can lapse without the timer, so nobody may hold another up: whoever could be served is woken.
    reserver_ = nullptr;
    while (Waiter* waiter = asleep_.oldest(available_)) wake(*waiter, locked);
  }
}

void Permits::wake_those_who_fit(Locked& locked) noexcept {
  std::size_t spare = minus(available_, promised_);
  if (reserver_ != nullptr && !reserver_->woken) {
    spare = minus(spare, reserver_->wants);
    if (reserver_->wants <= available_) wake(*reserver_, locked);
  }

  while (Waiter* waiter = asleep_.oldest(spare)) {
    spare -= waiter->wants;
    wake(*waiter, locked);
  }
}

bool Permits::start_timer() noexcept {
  try {
    timer_set_in_ = &current_timers();
  } catch (const std::exception&) {
    return false;
  }
  const Clock::time_point now = timer_set_in_->now();
  timer_.deadline = now + lapse_tick;
  timer_set_in_->arm(timer_, Waker(this), now);
  return true;
}

// It stays set if it has fired and its call is on the way.
void Permits::stop_timer() noexcept {
  if (timer_set_in_ != nullptr && (timer_set_in_->disarm(timer_) || !timer_.fired)) timer_set_in_ = nullptr;
}

void Permits::wake_and_release() noexcept {
  Locked locked(lock_);
  timer_set_in_ = nullptr;
  if (loner_) return;  // the timer fired for waiters that have left
  has_ticked_ = true;
  if (reserver_ != nullptr && --reservation_ticks_ == 0) {
    Waiter& lapsed = *std::exchange(reserver_, nullptr);
    lapsed.lapses = std::min<std::uint16_t>(lapsed.lapses + 1, most_lapses);
    if (!lapsed.woken) wake(lapsed, locked);  // if it is still polled, it comes back
  }
  for (Waiter* next = woken_.front(); next != nullptr;) {
    Waiter& waiter = *std::exchange(next, woken_.after(*next));
    if (&waiter == reserver_) continue;
    step_out(waiter);
    // Or a task that always takes longer than a tick to run might never be in the line long enough to be overtaken.
    waiter.lapses = std::max<std::uint16_t>(waiter.lapses, 1);
  }
  dispatch(locked);
}

bool PermitPool::take_or_wait_and_unlock(std::size_t count, Waiter& waiter, const Waker& waker) noexcept {
  Locked locked(lock_, Locked::AlreadyHeld());
  return permits_.take_or_wait(count, waiter, waker, locked);
}

void PermitPool::give_and_unlock(std::size_t count) noexcept {
  Locked locked(lock_, Locked::AlreadyHeld());
  permits_.give(count, locked);
}

void PermitPool::withdraw(Waiter& waiter) noexcept {
  Locked locked(lock_);
  permits_.leave(waiter, locked);
}

std::size_t PermitPool::available() const noexcept {
  const Locked locked(lock_);
  return permits_.available();
}

}  // namespace rouse::detail
