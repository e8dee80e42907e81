// Spreads threads over the elements of an array, so that few of them share a lock.
#pragma once

#include <pthread.h>

#include <cstddef>
#include <mutex>

namespace rouse::detail {

/// The lowest number that no other live thread had when this one first asked. A thread that ends hands its number, and
/// so its shards and whatever they hold, on to the next.
std::size_t thread_number() noexcept;

/// Has `on_end` called when this thread ends, after its `thread_local` objects are gone. False if that cannot be done.
/// A `thread_local` with a destructor would end the program instead, if there is no memory to register it.
template <void (*on_end)() noexcept>
bool call_at_thread_end() noexcept {
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;  // which starts afresh in the child of a fork()
  static constinit pthread_key_t key{};
  static constinit bool has_key = false;
  pthread_once(&once, [] { has_key = pthread_key_create(&key, [](void*) { on_end(); }) == 0; });
  return has_key && pthread_setspecific(key, &key) == 0;
}

template <auto& shards>
void lock_shards() noexcept {
  for (auto& shard : shards) shard.lock.lock();
}

template <auto& shards>
void unlock_shards() noexcept {
  for (auto& shard : shards) shard.lock.unlock();
}

/// It is initialised when the library is loaded.
template <auto& shards>
const int fork_handlers_of = pthread_atfork(lock_shards<shards>, unlock_shards<shards>, unlock_shards<shards>);

/// This thread's element of a static array whose elements have a `lock`. All are held during a `fork()`, so that the
/// child inherits none that another thread had.
template <auto& shards>
auto& own_shard() noexcept {
  static_cast<void>(&fork_handlers_of<shards>);
  return shards[thread_number() % shards.size()];
}

/// The sum of a count that each shard keeps under its `lock`.
template <class Shards, class Shard>
std::size_t sum_over_shards(Shards& shards, std::size_t Shard::* count) noexcept {
  std::size_t sum = 0;
  for (Shard& shard : shards) {
    const std::lock_guard guard(shard.lock);
    sum += shard.*count;
  }
  return sum;
}

}  // namespace rouse::detail
