#include "runtime/debuggers.hpp"

#include <array>
#include <mutex>

#include "core/threads.hpp"
#include "runtime/worker_pool.hpp"

namespace rouse::detail {

struct LivePools {
  SpinLock lock;
  List<WorkerPool> list;
};

/// An array, to be locked around a `fork()` as shards are.
constinit std::array<LivePools, 1> live_pools;

void show_to_debuggers(WorkerPool& pool) noexcept {
  LivePools& pools = own_shard<live_pools>();
  const std::lock_guard guard(pools.lock);
  pools.list.push_back(pool);
}

void hide_from_debuggers(WorkerPool& pool) noexcept {
  LivePools& pools = own_shard<live_pools>();
  const std::lock_guard guard(pools.lock);
  if (pool.is_linked()) pools.list.remove(pool);
}

}  // namespace rouse::detail
