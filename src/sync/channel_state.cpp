#include <rouse/detail/sync/channel_state.hpp>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>

#include <rouse/detail/sync/channel_end.hpp>

namespace rouse::detail {

ChannelState::Ends ChannelState::open(std::size_t capacity, Discard discard, std::source_location made_at) {
  if (capacity == 0)
    throw std::invalid_argument("a channel's capacity must be at least 1: there is no rendezvous channel");
  const auto state = make_pooled<ChannelState>(capacity, discard, made_at);
  return {.sender = share_among_ends(state, [](ChannelState& channel) { channel.close(); }),
          .receiver = share_among_ends(state, [](ChannelState& channel) { channel.discard_messages(); })};
}

ChannelState::ChannelState(std::size_t capacity, Discard discard, std::source_location made_at) noexcept
    : queue_(capacity),
      messages_(lock_, 0),
      room_(lock_, capacity),
      discard_(discard),
      capacity_(capacity),
      made_at_(made_at) {}

ChannelState::Status ChannelState::send_and_unlock(MessageSlot slot, Waiter* waiter, const Waker& waker) {
  Locked locked(lock_, Locked::AlreadyHeld());
  queue_.make_room();
  const Status status = take_room(1, waiter, waker, locked);
  if (status == Status::done) deliver(slot, locked);
  return status;
}

ChannelState::Received ChannelState::receive_and_unlock(Waiter* waiter, const Waker& waker) noexcept {
  Locked locked(lock_, Locked::AlreadyHeld());
  const Status status = take_message(waiter, waker, locked);
  if (status != Status::done) return {status};
  const MessageSlot slot = queue_.pop();
  room_.give(1, locked);
  return {status, slot};
}

ChannelState::Status ChannelState::reserve(Waiter* waiter, const Waker& waker) noexcept {
  Locked locked(lock_);
  return take_room(1, waiter, waker, locked);
}

ChannelState::Status ChannelState::reserve_many(std::size_t count, WeightedWaiter* waiter,
                                                const Waker& waker) noexcept {
  Locked locked(lock_);
  return take_room(count, waiter, waker, locked);
}

void ChannelState::check_count(std::size_t count) const {
  const std::size_t most = std::min(capacity_, most_reserved);
  if (count <= most) return;
  throw std::invalid_argument("room for " + std::to_string(count) +
                              " messages was asked of a channel that can never reserve more than " +
                              std::to_string(most));
}

bool ChannelState::send_reserved(MessageSlot slot) {
  Locked locked(lock_);
  if (closed_) {
    room_.give(1, locked);
    return false;
  }
  queue_.make_room();
  deliver(slot, locked);
  return true;
}

void ChannelState::unreserve(std::size_t count) noexcept {
  Locked locked(lock_);
  room_.give(count, locked);
}

std::size_t ChannelState::receive_more(std::span<MessageSlot> slots) noexcept {
  Locked locked(lock_);
  std::size_t count = 0;
  while (count < slots.size() && messages_.try_take(1, locked)) slots[count++] = queue_.pop();
  room_.give(count, locked);
  return count;
}

bool ChannelState::poll_closed(Waiter& waiter, const Waker& waker) noexcept {
  Locked locked(lock_);
  closed_ ? close_waiters_.leave(waiter) : close_waiters_.wait(waiter, waker, locked);
  return closed_;
}

void ChannelState::withdraw_sender(Waiter& waiter) noexcept {
  Locked locked(lock_);
  room_.leave(waiter, locked);
}

void ChannelState::withdraw_receiver(Waiter& waiter) noexcept {
  Locked locked(lock_);
  messages_.leave(waiter, locked);
}

void ChannelState::withdraw(Waiter& close_waiter) noexcept {
  const Locked locked(lock_);
  close_waiters_.leave(close_waiter);
}

void ChannelState::close() noexcept {
  Locked locked(lock_);
  closed_ = true;
  messages_.wake_all(locked);
  room_.wake_all(locked);
  close_waiters_.wake_all(locked);
}

// Runs when the last receiver is gone. The destructor would be too late: a message may hold a sender that keeps this
// very channel alive, or a oneshot's sender that some task waits on.
void ChannelState::discard_messages() noexcept {
  close();
  std::array<MessageSlot, 64> slots;
  while (const std::size_t count = receive_more(slots)) {
    for (const MessageSlot slot : std::span(slots).first(count)) discard_(slot);
  }
}

bool ChannelState::is_closed() const noexcept {
  const Locked locked(lock_);
  return closed_;
}

std::size_t ChannelState::size() const noexcept {
  const Locked locked(lock_);
  return messages_.available();
}

std::size_t ChannelState::room() const noexcept {
  if (capacity_ == unbounded) return unbounded;
  const Locked locked(lock_);
  return room_.available();
}

}  // namespace rouse::detail
