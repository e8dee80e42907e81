#pragma once

#include <concepts>
#include <utility>

#include <rouse/detail/sync/broadcast_ring.hpp>

namespace rouse {

/// Sees the latest value, and knows which it saw last. A copy of the receiver goes on by itself. One task uses each at
/// a time, and must not move it while one of its futures lives.
template <class T>
class WatchReceiver : public detail::FeedReceiver {
 public:
  /// A copy of the latest value, which then counts as seen.
  T get() { return *static_cast<const T*>(core().latest(cursor_).get()); }

  bool has_changed() const { return core().has_news(cursor_); }

  /// Waits for a value that it has not seen, and gives the latest. Fails with `Errc::closed` once every sender is gone
  /// and it has seen the last.
  ///
  /// Cancel safety: a cancelled call had no effect.
  detail::ReadFeed<T> changed() { return {core(), cursor_, true}; }

 private:
  friend detail::FeedSender<T, WatchReceiver>;
};

/// Its `send` stores the value even when it reports that nobody watches.
template <class T>
using WatchSender = detail::FeedSender<T, WatchReceiver<T>>;

/// A channel that holds only the latest value, such as a configuration. The first counts as seen.
template <std::copy_constructible T>
std::pair<WatchSender<T>, WatchReceiver<T>> watch(T initial) {
  WatchSender<T> sender(detail::Feed::open(1, true));
  static_cast<void>(sender.send(std::move(initial)));  // nobody watches yet
  WatchReceiver<T> receiver = sender.subscribe();
  return {std::move(sender), std::move(receiver)};
}

}  // namespace rouse
