#pragma once

#include <concepts>
#include <source_location>
#include <type_traits>
#include <utility>

#include <rouse/detail/core/closure_guard.hpp>
#include <rouse/detail/sync/broadcast_ends.hpp>
#include <rouse/detail/sync/made_at.hpp>
#include <rouse/detail/sync/ring_next.hpp>

namespace rouse {

/// The receiving end of a `watch` channel, which sees the latest value and remembers which value it saw last. A copy of
/// a receiver reads independently. One task at a time may use a receiver, and must not move the receiver while one of
/// its futures exists.
template <class T>
class WatchReceiver : public detail::RingReceiver {
 public:
  /// A copy of the latest value, which then counts as seen.
  T get() {
    state().read_latest(cursor_);
    return detail::RingStorage<T>::template copy_out<T>(cursor_);
  }

  /// True if there is a value that this receiver has not seen.
  bool has_changed() const { return state().has_unread(cursor_); }

  /// Waits for a value that this receiver has not seen, and gives the latest value as a `Result<T>`.
  ///
  /// Errors: `Errc::closed` once every sender is gone and the receiver has seen the last value.
  ///
  /// Cancel safety: a cancelled call has no effect.
  detail::RingRecv<T> changed() ROUSE_LIFETIMEBOUND { return {state(), cursor_, true}; }
  /// `changed` as a `Stream` of `T`, which ends in place of `Errc::closed`.
  ///
  /// Errors: none.
  ///
  /// Cancel safety: as for `changed`.
  detail::RingNext<T, T> next() ROUSE_LIFETIMEBOUND { return detail::RingNext<T, T>(changed()); }

  /// Waits until `predicate` is true of the latest value, and gives that value as a `Result<T>`. The value that is
  /// there at the first poll is tested too, seen or not, but one that is soon replaced may be skipped. The predicate is
  /// called without any lock, and each value that it is called with counts as seen.
  ///
  /// Errors: `Errc::closed` once every sender is gone and the predicate is false of the last value. An exception from
  /// the predicate passes through.
  ///
  /// Cancel safety: a cancelled call has marked as seen only values of which the predicate was false.
  template <class Predicate>
    requires std::predicate<std::decay_t<Predicate>&, const T&> &&
             std::constructible_from<std::decay_t<Predicate>, Predicate>
  auto wait_for(Predicate&& predicate) ROUSE_LIFETIMEBOUND {
    using Future = detail::WaitFor<T, std::decay_t<Predicate>, detail::is_miscompiled_closure<Predicate>>;
    return Future(state(), cursor_, std::forward<Predicate>(predicate));
  }

 private:
  friend detail::RingSender<T, WatchReceiver>;
};

/// The sending end of a `watch` channel. Its `send` stores the value even when it fails because there is no receiver.
template <class T>
using WatchSender = detail::RingSender<T, WatchReceiver<T>>;

/// Refers to a `watch` channel without keeping it open.
template <class T>
using WeakWatchSender = detail::WeakEnd<WatchSender<T>, detail::BroadcastRing>;

/// Makes a channel that holds only the latest value, such as a configuration. The initial value counts as seen.
template <class... Explicit, std::copy_constructible T>
  requires(sizeof...(Explicit) == 0)
std::pair<WatchSender<T>, WatchReceiver<T>> watch(T initial,
                                                  std::source_location place = std::source_location::current()) {
  WatchSender<T> sender(detail::BroadcastRing::open(1, true, detail::RingStorage<T>::layout(), place));
  static_cast<void>(sender.send(std::move(initial)));  // it fails only because there is no receiver yet
  WatchReceiver<T> receiver = sender.subscribe();
  return {std::move(sender), std::move(receiver)};
}

/// The overload for an explicit `T`, whose address can be taken. A dump does not say where its channels were made.
template <std::copy_constructible T, detail::NoArgument... None, detail::NoArgument... More>
std::pair<WatchSender<T>, WatchReceiver<T>> watch(T initial, None..., More...) {
  return rouse::watch(std::move(initial), std::source_location());
}

}  // namespace rouse
