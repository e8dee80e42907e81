#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <rouse/sync/receiver.hpp>
#include <rouse/sync/sender.hpp>

namespace rouse {

/// A type that a channel can carry.
template <class T>
concept Sendable = std::move_constructible<T> && std::same_as<T, std::remove_cvref_t<T>>;

/// Makes a queue of at most `capacity` messages, for many senders and many receivers. Each sender's messages arrive in
/// order. The channel takes memory only for the messages that it holds. Throws `std::invalid_argument` for a capacity
/// of 0.
template <Sendable T>
std::pair<Sender<T>, Receiver<T>> channel(std::size_t capacity) {
  detail::ChannelState::Ends ends = detail::ChannelState::open(capacity, detail::Packing<T>::discard);
  return {Sender<T>(std::move(ends.sender)), Receiver<T>(std::move(ends.receiver))};
}

/// Makes a channel that is never full, and so has no back-pressure.
template <Sendable T>
std::pair<Sender<T>, Receiver<T>> unbounded_channel() {
  return channel<T>(detail::ChannelState::unbounded);
}

}  // namespace rouse
