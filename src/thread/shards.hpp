// Spreads threads over the elements of an array, the shards, so that few threads share a lock. Any thread may touch any
// shard while it holds the shard's `lock`.
#pragma once

#include <pthread.h>

#include <cstddef>
#include <mutex>

namespace rouse::detail {

/// The lowest number that no other live thread had when the calling thread first asked. When a thread ends, the next
/// new thread takes over its number, and so its shards and whatever they hold.
std::size_t thread_number() noexcept;

/// Has `on_end` called when this thread ends, after its `thread_local` objects are gone. Returns false if the call
/// cannot be arranged. A `thread_local` with a destructor is no substitute, because glibc ends the program if there is
/// no memory to register the destructor.
template <void (*on_end)() noexcept>
bool call_at_thread_end() noexcept {
  // Unlike a static's guard, this starts afresh in the child of a fork().
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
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

/// Initialising this variable registers the fork handlers, when the library is loaded.
template <auto& shards>
const int fork_handlers_of = pthread_atfork(lock_shards<shards>, unlock_shards<shards>, unlock_shards<shards>);

/// This thread's element of a static array whose elements have a `lock`. The forking thread holds all the locks during
/// a `fork()`, so that the child inherits no lock that another thread held.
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
