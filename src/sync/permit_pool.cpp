#include <rouse/detail/sync/permit_pool.hpp>

#include <system_error>

#include <rouse/core/errors.hpp>

namespace rouse::detail {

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

bool ClosablePool::take_or_wait_and_unlock(std::size_t count, Waiter& waiter, const Waker& waker) {
  if (!pool_.permits_.is_closed()) [[likely]]
    return pool_.take_or_wait_and_unlock(count, waiter, waker);
  waiter.is_waiting = false;  // closing has taken every waiter out of the queue
  pool_.lock_.unlock();
  throw_closed();
}

void ClosablePool::withdraw(Waiter& waiter) noexcept {
  Locked locked(pool_.lock_);
  if (!pool_.permits_.is_closed()) return pool_.permits_.leave(waiter, locked);
  waiter.is_waiting = false;
}

void ClosablePool::close() noexcept {
  Locked locked(pool_.lock_);
  pool_.permits_.close(locked);
}

bool ClosablePool::is_closed() const noexcept {
  const Locked locked(pool_.lock_);
  return pool_.permits_.is_closed();
}

void ClosablePool::throw_closed() { throw std::system_error(Errc::closed, "the Semaphore has been closed"); }

}  // namespace rouse::detail
