// Takes the place of moodycamel's ConcurrentQueue, whose atomics Relacy cannot see. It promises no more than the real
// queue does: each item is handed over by a release and an acquire, and the queue may seem empty when it is not.
#pragma once

#include <cstddef>
#include <list>

#include <rouse/detail/core/atomics.hpp>

#include "model.hpp"

namespace moodycamel {

struct ConcurrentQueueDefaultTraits {};

struct ProducerToken {
  explicit ProducerToken([[maybe_unused]] const auto& queue) {}
  static bool valid() { return true; }
};
using ConsumerToken = ProducerToken;

template <class T, class Traits>
class ConcurrentQueue {
 public:
  explicit ConcurrentQueue(std::size_t) {}

  bool enqueue(const auto&, T item) {
    Items one(1);
    one.front().store(item, std::memory_order_release);
    items_.splice(items_.end(), one);
    return true;
  }

  bool enqueue_bulk(const auto& token, auto first, std::size_t count) {
    for (; count > 0; --count) enqueue(token, *first++);
    return true;
  }

  std::size_t try_dequeue_bulk(const auto&, auto out, std::size_t most) {
    if (rouse::model::choose(8) == 0) return 0;
    Items taken;
    while (taken.size() < most && !items_.empty()) taken.splice(taken.end(), items_, items_.begin());
    for (auto& item : taken) *out++ = item.exchange(T(), std::memory_order_acquire);
    return taken.size();
  }

 private:
  using Items = std::list<rouse::detail::Atomic<T>>;
  Items items_;
};

}  // namespace moodycamel
