// This file is always compiled with debug information, so that gdb knows every type that its script reads.
#include "observe/debuggers.hpp"

#include <array>
#include <mutex>

#include <rouse/fiber/fiber.hpp>

#include "scheduler/shared.hpp"
#include "task/group_table.hpp"
#include "task/task_extras.hpp"
#include "thread/exit.hpp"
#include "thread/per_process.hpp"
#include "thread/shards.hpp"

namespace rouse::detail {

struct LiveRuntimes {
  SpinLock lock;
  List<Shared> list;
  // These pointers exist only to put their types in the debug information.
  const TaskExtras* extras_type = nullptr;
  const GroupTable* groups_type = nullptr;
  const Frame* frame_type = nullptr;
  const FiberState* fiber_type = nullptr;
};

/// This is an array so that `own_shard` locks it around a `fork()`.
constinit std::array<LiveRuntimes, 1> live_runtimes;

namespace {

[[gnu::constructor(before_static_objects)]] void notice_runtimes_in_forks() {
  pthread_atfork(nullptr, nullptr, [] {
    if (!live_runtimes[0].list.is_empty()) note_abandoned_tasks();
  });
}

}  // namespace

void show_to_debuggers(Shared& shared) noexcept {
  LiveRuntimes& live = own_shard<live_runtimes>();
  const std::lock_guard guard(live.lock);
  live.list.push_back(shared);
}

void hide_from_debuggers(Shared& shared) noexcept {
  LiveRuntimes& live = own_shard<live_runtimes>();
  const std::lock_guard guard(live.lock);
  if (shared.is_linked()) live.list.remove(shared);
}

}  // namespace rouse::detail
