// The library's dealings with the process's threads.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>
#include <thread>

namespace rouse::detail {

/// Calls it `name-suffix`. Linux keeps 15 bytes. A long `name` is cut, so that `suffix` stays.
void name_this_thread(std::string_view name, std::string_view suffix);

/// Starts a thread with every signal blocked, so that none of the program's handlers runs on it.
std::thread start_service_thread(std::function<void()> body);

/// A small number that differs between threads, for spreading them over shards.
std::size_t thread_number() noexcept;

/// Changes in the child of a `fork()`, where no thread that was started earlier exists.
unsigned fork_generation() noexcept;

/// This thread's element of a static array whose elements have a `lock`. All are held during a `fork()`, so that the
/// child inherits none that another thread had.
template <auto& shards>
auto& own_shard() noexcept {
  static constexpr auto lock = [] {
    for (auto& shard : shards) shard.lock.lock();
  };
  static constexpr auto unlock = [] {
    for (auto& shard : shards) shard.lock.unlock();
  };
  [[maybe_unused]] static const int registered = pthread_atfork(lock, unlock, unlock);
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

/// This process's `T`, made by the first call. The child of a `fork()` makes another, since the parent's may be locked
/// and has no threads there. It is never destroyed, so it works while the process exits.
template <class T, class Make>
T& per_process(Make make) {
  struct Instance {
    unsigned generation;
    Instance* from_parent;  ///< Keeps it reachable, for leak checkers.
    T value;
  };
  static constinit std::atomic<Instance*> newest = nullptr;
  Instance* seen = newest;
  if (seen != nullptr && seen->generation == fork_generation()) return seen->value;
  std::unique_ptr<Instance> made(new Instance{fork_generation(), seen, make()});
  return (newest.compare_exchange_strong(seen, made.get()) ? made.release() : seen)->value;
}

}  // namespace rouse::detail
