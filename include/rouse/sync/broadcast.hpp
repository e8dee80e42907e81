#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <rouse/detail/sync/broadcast_ring.hpp>

namespace rouse {

/// Gets a copy of each message. A copy of the receiver goes on from the same place by itself. One task uses each at a
/// time, and must not move it while one of its futures lives.
template <class T>
class BroadcastReceiver : public detail::FeedReceiver {
 public:
  /// The next message. Fails with `Errc::closed` once every sender is gone and nothing is left. Fails with
  /// `Errc::lagged` if messages were overwritten before it got to them; `missed` then says how many, and the next call
  /// gives the oldest that is left.
  ///
  /// Cancel safety: a cancelled call had no effect.
  detail::ReadFeed<T> recv() { return {core(), cursor_, false}; }

  /// Also fails with `Errc::empty`.
  Result<T> try_recv() { return detail::copy_out<T>(core().read(cursor_, false, nullptr, Waker())); }

  /// How many messages the latest `Errc::lagged` stood for.
  std::uint64_t missed() const noexcept { return cursor_.missed; }

 private:
  friend detail::FeedSender<T, BroadcastReceiver>;
};

template <class T>
using BroadcastSender = detail::FeedSender<T, BroadcastReceiver<T>>;

/// A channel in which every receiver sees every message. It keeps up to `capacity` that some receiver has yet to
/// read, and a slow receiver never holds up a sender. Throws `std::invalid_argument` for a capacity of 0.
template <std::copy_constructible T>
std::pair<BroadcastSender<T>, BroadcastReceiver<T>> broadcast(std::size_t capacity) {
  BroadcastSender<T> sender(detail::Feed::open(capacity, false));
  BroadcastReceiver<T> receiver = sender.subscribe();
  return {std::move(sender), std::move(receiver)};
}

}  // namespace rouse
