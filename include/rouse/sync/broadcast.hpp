#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <utility>

#include <rouse/detail/sync/broadcast_ends.hpp>
#include <rouse/detail/sync/made_at.hpp>
#include <rouse/detail/sync/ring_next.hpp>

namespace rouse {

/// The receiving end of a `broadcast` channel, which gets a copy of each message. A copy of a receiver starts at the
/// same position, and then reads independently. One task at a time may use a receiver, and must not move the receiver
/// while one of its futures exists.
template <class T>
class BroadcastReceiver : public detail::RingReceiver {
 public:
  /// Waits for the next message, and gives it as a `Result<T>`.
  ///
  /// Errors: `Errc::closed` once every sender is gone and no message is left. `Errc::lagged` if messages were
  /// overwritten before this receiver read them: `missed` then says how many, and the next call gives the oldest
  /// remaining message.
  ///
  /// Cancel safety: a cancelled call has no effect.
  detail::RingRecv<T> recv() ROUSE_LIFETIMEBOUND { return {state(), cursor_, false}; }
  /// `recv` as a `Stream` of `Result<T>`, which ends in place of `Errc::closed`.
  ///
  /// Errors: `Errc::lagged`, as for `recv`.
  ///
  /// Cancel safety: as for `recv`.
  detail::RingNext<T, Result<T>> next() ROUSE_LIFETIMEBOUND { return detail::RingNext<T, Result<T>>(recv()); }

  /// Like `recv`, but does not wait.
  ///
  /// Errors: `Errc::empty` if there is no message, and those of `recv`.
  Result<T> try_recv() {
    if (const Errc error = state().read(cursor_, false, nullptr, Waker()); error != Errc()) return error;
    return detail::RingStorage<T>::template copy_out<Result<T>>(cursor_, std::in_place);
  }

  /// How many messages this receiver had missed when it last failed with `Errc::lagged`.
  std::uint64_t missed() const noexcept { return cursor_.missed; }

  /// How many messages this receiver has yet to receive. Overwritten messages count until `Errc::lagged` has reported
  /// them, so a number above the capacity means that the next call fails in that way.
  std::size_t len() const { return static_cast<std::size_t>(state().unread(cursor_)); }

  /// Returns a new receiver, which sees only later messages. A copy would also see those that this one has yet to read.
  BroadcastReceiver resubscribe() const {
    BroadcastReceiver receiver;
    receiver.subscribe_to(state());
    return receiver;
  }

 private:
  friend detail::RingSender<T, BroadcastReceiver>;
};

/// The sending end of a `broadcast` channel. A sender can be copied, and used from any thread. It must outlive the
/// futures that it makes.
template <class T>
using BroadcastSender = detail::RingSender<T, BroadcastReceiver<T>>;

/// Refers to a `broadcast` channel without keeping it open.
template <class T>
using WeakBroadcastSender = detail::WeakEnd<BroadcastSender<T>, detail::BroadcastRing>;

/// Makes a channel in which every receiver sees every message. The channel keeps up to `capacity` messages that some
/// receiver has yet to read, and a slow receiver never holds up a sender.
///
/// Errors: throws `std::invalid_argument` for a capacity of 0.
template <std::copy_constructible T, std::integral Size>
std::pair<BroadcastSender<T>, BroadcastReceiver<T>> broadcast(
    Size capacity, std::source_location place = std::source_location::current()) {
  BroadcastSender<T> sender(
      detail::BroadcastRing::open(static_cast<std::size_t>(capacity), false, detail::RingStorage<T>::layout(), place));
  BroadcastReceiver<T> receiver = sender.subscribe();
  return {std::move(sender), std::move(receiver)};
}

/// The overload for a capacity that only converts to a number, such as an atomic.
template <std::copy_constructible T, detail::ConvertsToSize Size>
std::pair<BroadcastSender<T>, BroadcastReceiver<T>> broadcast(
    Size&& capacity, std::source_location place = std::source_location::current()) {
  return rouse::broadcast<T>(static_cast<std::size_t>(std::forward<Size>(capacity)), place);
}

/// The overload whose address can be taken. A dump does not say where its channels were made.
template <std::copy_constructible T, std::integral Size = std::size_t, detail::NoArgument... None,
          detail::NoArgument... More>
std::pair<BroadcastSender<T>, BroadcastReceiver<T>> broadcast(Size capacity, None..., More...) {
  return rouse::broadcast<T>(capacity, std::source_location());
}

}  // namespace rouse
