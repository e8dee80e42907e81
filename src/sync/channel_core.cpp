#include <rouse/detail/sync/channel_core.hpp>

#include <array>
#include <stdexcept>

#include <rouse/detail/sync/end.hpp>

namespace rouse::detail {

ChannelCore::Ends ChannelCore::open(std::size_t capacity, Discard discard) {
  if (capacity == 0)
    throw std::invalid_argument("a channel's capacity must be at least 1: there is no rendezvous channel");
  const auto core = std::make_shared<ChannelCore>(capacity, discard);
  return {.sender = lease(core, [](ChannelCore& channel) { channel.close(); }),
          .receiver = lease(core, [](ChannelCore& channel) { channel.discard_messages(); })};
}

ChannelCore::ChannelCore(std::size_t capacity, Discard discard) noexcept
    : queue_(capacity), messages_(lock_, 0), room_(lock_, capacity), discard_(discard) {}

ChannelCore::Status ChannelCore::send_and_unlock(Parcel parcel, Waiter* waiter, const Waker& waker) {
  Locked locked(lock_, Locked::AlreadyHeld());
  queue_.make_room();
  const Status status = take_room(waiter, waker, locked);
  if (status == Status::done) deliver(parcel, locked);
  return status;
}

ChannelCore::Status ChannelCore::receive_and_unlock(Parcel& parcel, Waiter* waiter, const Waker& waker) noexcept {
  Locked locked(lock_, Locked::AlreadyHeld());
  const Status status = take_message(waiter, waker, locked);
  if (status == Status::done) {
    parcel = queue_.pop();
    room_.give(1, locked);
  }
  return status;
}

ChannelCore::Status ChannelCore::reserve(Waiter* waiter, const Waker& waker) noexcept {
  Locked locked(lock_);
  return take_room(waiter, waker, locked);
}

bool ChannelCore::send_reserved(Parcel parcel) {
  Locked locked(lock_);
  if (closed_) return false;
  queue_.make_room();
  deliver(parcel, locked);
  return true;
}

void ChannelCore::unreserve() noexcept {
  Locked locked(lock_);
  room_.give(1, locked);
}

std::size_t ChannelCore::receive_more(std::span<Parcel> parcels) noexcept {
  Locked locked(lock_);
  std::size_t count = 0;
  while (count < parcels.size() && messages_.try_take(1, locked)) parcels[count++] = queue_.pop();
  room_.give(count, locked);
  return count;
}

bool ChannelCore::poll_closed(Waiter& waiter, const Waker& waker) noexcept {
  Locked locked(lock_);
  closed_ ? close_waiters_.leave(waiter) : close_waiters_.wait(waiter, waker, locked);
  return closed_;
}

void ChannelCore::withdraw_sender(Waiter& waiter) noexcept {
  Locked locked(lock_);
  room_.leave(waiter, locked);
}

void ChannelCore::withdraw_receiver(Waiter& waiter) noexcept {
  Locked locked(lock_);
  messages_.leave(waiter, locked);
}

void ChannelCore::withdraw(Waiter& close_waiter) noexcept {
  const Locked locked(lock_);
  close_waiters_.leave(close_waiter);
}

void ChannelCore::close() noexcept {
  Locked locked(lock_);
  closed_ = true;
  messages_.wake_all(locked);
  room_.wake_all(locked);
  close_waiters_.wake_all(locked);
}

// Not left to the destructor: a message may hold a sender of this very channel, or a reply that someone waits for.
void ChannelCore::discard_messages() noexcept {
  close();
  std::array<Parcel, 64> parcels;
  while (const std::size_t count = receive_more(parcels)) {
    for (const Parcel parcel : std::span(parcels).first(count)) discard_(parcel);
  }
}

bool ChannelCore::is_closed() const noexcept {
  const Locked locked(lock_);
  return closed_;
}

std::size_t ChannelCore::size() const noexcept {
  const Locked locked(lock_);
  return messages_.available();
}

}  // namespace rouse::detail
