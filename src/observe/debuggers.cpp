// This file is always compiled with debug information, which has every type of the library that the script reads.
#include "observe/debuggers.hpp"

#include <array>
#include <mutex>

#include <rouse/fiber/fiber.hpp>

#include "runtime/worker_pool.hpp"
#include "task/task_extras.hpp"
#include "thread/exit.hpp"
#include "thread/per_process.hpp"
#include "thread/shards.hpp"

namespace rouse::detail {

struct LivePools {
  SpinLock lock;
  List<WorkerPool> list;
  const TaskExtras* extras_type = nullptr;
  const Frame* frame_type = nullptr;
  const FiberState* fiber_type = nullptr;
};

/// An array, to be locked around a `fork()` as shards are.
constinit std::array<LivePools, 1> live_pools;

namespace {

[[gnu::constructor(before_static_objects)]] void notice_runtimes_in_forks() {
  pthread_atfork(nullptr, nullptr, [] {
    if (!live_pools[0].list.is_empty()) note_abandoned_tasks();
  });
}

}  // namespace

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
