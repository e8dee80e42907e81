#include <rouse/detail/overload/pool_slots.hpp>

#include <algorithm>
#include <iterator>
#include <utility>

#include <rouse/time/timeout.hpp>

#include "overload/options.hpp"

namespace rouse::detail {

PoolSlots::PoolSlots(std::size_t limit, Duration idle_time) : limit_(limit), idle_time_(idle_time) {
  require_positive_count("a ConnectionPool's limit", limit);
  if (idle_time.get() == Clock::duration::zero()) throw UsageError("a ConnectionPool's idle_time must be positive");
}

// The newest connection is reused first, so that the ones that are not needed grow old and are closed.
PoolSlots::Entries::iterator PoolSlots::enter() {
  if (!idle_.empty()) {
    taken_.splice(taken_.end(), idle_, std::prev(idle_.end()));
    return std::prev(taken_.end());
  }
  if (taken_.size() < limit_) return taken_.emplace(taken_.end());
  const auto entry = waiting_.emplace(waiting_.end());
  entry->is_waiting = true;
  return entry;
}

void PoolSlots::give_back(Entries::iterator entry) noexcept {
  Entries finished;  // It may have a waker, which is destroyed outside the lock.
  std::unique_lock guard(mutex_);
  if (entry->is_waiting) return finished.splice(finished.end(), waiting_, entry);
  if (is_closed_) {
    guard.unlock();
    entry->connection.reset();
    guard.lock();
  }

  if (!waiting_.empty()) {
    Entry& next = waiting_.front();
    next.connection = std::move(entry->connection);
    next.expires = entry->expires;
    next.is_waiting = false;
    Waker waker = std::move(next.waiter);
    taken_.splice(taken_.end(), waiting_, waiting_.begin());
    taken_.erase(entry);
    guard.unlock();
    waker.wake();
  } else if (entry->connection) {
    auto place = idle_.end();
    while (place != idle_.begin() && std::prev(place)->expires > entry->expires) --place;
    idle_.splice(place, taken_, entry);
    const bool is_before_reaping = entry->expires < next_reaping_;
    if (is_before_reaping) next_reaping_ = entry->expires;
    guard.unlock();
    if (is_before_reaping) reaper_.notify_all();
  } else {
    taken_.erase(entry);
  }
}

void PoolSlots::close_expired(Clock::time_point time) noexcept {
  for (;;) {
    std::unique_lock guard(mutex_);
    if (idle_.empty() || idle_.front().expires > time) return;
    const auto oldest = idle_.begin();
    taken_.splice(taken_.end(), idle_, oldest);
    guard.unlock();
    oldest->connection.reset();
    give_back(oldest);
  }
}

Task<> PoolSlots::reap(std::shared_ptr<PoolSlots> pool) {
  for (;;) {
    // The wait is made first, so that it misses no notification that follows the look at the pool.
    Notify::Wait changed = pool->reaper_.wait();
    pool->close_expired(Clock::now());
    Clock::time_point next = Clock::time_point::max();
    {
      const std::lock_guard guard(pool->mutex_);
      if (pool->is_closed_) co_return;
      if (!pool->idle_.empty()) next = pool->idle_.front().expires;
      pool->next_reaping_ = next;
    }
    if (next == Clock::time_point::max()) {
      co_await changed;
    } else {
      static_cast<void>(co_await timeout_at(next, std::move(changed)));
    }
  }
}

void PoolSlots::close() noexcept {
  std::unique_lock guard(mutex_);
  is_closed_ = true;
  // Each waiter gets an empty slot, which it gives back when it finds the pool closed.
  while (!waiting_.empty()) {
    waiting_.front().is_waiting = false;
    Waker waker = std::move(waiting_.front().waiter);
    taken_.splice(taken_.end(), waiting_, waiting_.begin());
    guard.unlock();
    waker.wake();
    guard.lock();
  }
  guard.unlock();
  close_expired(Clock::time_point::max());
  reaper_.notify_all();
}

bool PoolSlots::is_closed() const noexcept {
  const std::lock_guard guard(mutex_);
  return is_closed_;
}

std::size_t PoolSlots::size() const noexcept {
  const std::lock_guard guard(mutex_);
  return std::min(taken_.size() + idle_.size(), limit_);
}

std::size_t PoolSlots::idle() const noexcept {
  const std::lock_guard guard(mutex_);
  return idle_.size();
}

PoolSlots::Slot& PoolSlots::Slot::operator=(Slot&& other) noexcept {
  Slot old(std::move(other));
  std::swap(pool_, old.pool_);
  std::swap(entry_, old.entry_);
  return *this;
}

PoolSlots::Slot::~Slot() {
  if (!pool_) return;
  entry_->connection.reset();
  pool_->give_back(entry_);
}

void PoolSlots::Slot::recycle() noexcept {
  const std::shared_ptr<PoolSlots> pool = std::move(pool_);
  entry_->expires = pool->idle_time_.after(Clock::now());
  pool->give_back(entry_);
}

PoolSlots::Take::~Take() {
  if (entry_) pool_->give_back(*entry_);
}

Poll<PoolSlots::Slot> PoolSlots::Take::poll(Context& cx) {
  if (!cx.spend_budget()) return pending;
  const Clock::time_point now = Clock::now();
  if (!entry_) pool_->close_expired(now);

  Waker previous;  // It is destroyed outside the lock.
  std::unique_lock guard(pool_->mutex_);
  if (pool_->is_closed_) return Slot();
  if (!entry_) entry_ = pool_->enter();
  if (Entry& entry = **entry_; entry.is_waiting) {
    previous = std::exchange(entry.waiter, cx.waker());
    return pending;
  }
  guard.unlock();

  Slot slot;
  slot.pool_ = std::move(pool_);
  slot.entry_ = *std::exchange(entry_, std::nullopt);
  if (slot.entry_->expires <= now) slot.connection().reset();
  return slot;
}

}  // namespace rouse::detail
