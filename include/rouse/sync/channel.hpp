#pragma once

#include <concepts>
#include <cstddef>
#include <source_location>
#include <type_traits>
#include <utility>

#include <rouse/detail/sync/made_at.hpp>
#include <rouse/sync/receiver.hpp>
#include <rouse/sync/sender.hpp>

namespace rouse {

/// A type that a channel can carry.
template <class T>
concept Sendable = std::move_constructible<T> && std::same_as<T, std::remove_cvref_t<T>>;

/// Makes a queue of at most `capacity` messages, for many senders and many receivers. Each sender's messages arrive in
/// order. The channel takes memory only for the messages that it holds.
///
/// Errors: throws `std::invalid_argument` for a capacity of 0.
template <Sendable T, std::integral Size>
std::pair<Sender<T>, Receiver<T>> channel(Size capacity, std::source_location place = std::source_location::current()) {
  detail::ChannelState::Ends ends =
      detail::ChannelState::open(static_cast<std::size_t>(capacity), detail::Packing<T>::discard, place);
  return {Sender<T>(std::move(ends.sender)), Receiver<T>(std::move(ends.receiver))};
}

/// The overload for a capacity that only converts to a number, such as an atomic.
template <Sendable T, detail::ConvertsToSize Size>
std::pair<Sender<T>, Receiver<T>> channel(Size&& capacity,
                                          std::source_location place = std::source_location::current()) {
  return rouse::channel<T>(static_cast<std::size_t>(std::forward<Size>(capacity)), place);
}

/// The overload whose address can be taken. A dump does not say where its channels were made.
template <Sendable T, std::integral Size = std::size_t, detail::NoArgument... None, detail::NoArgument... More>
std::pair<Sender<T>, Receiver<T>> channel(Size capacity, None..., More...) {
  return rouse::channel<T>(capacity, std::source_location());
}

/// Makes a channel that is never full, and so has no back-pressure.
template <Sendable T>
std::pair<Sender<T>, Receiver<T>> unbounded_channel() {
  return rouse::channel<T>(detail::ChannelState::unbounded, std::source_location());
}

}  // namespace rouse
