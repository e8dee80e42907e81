#include "runtime/watch.hpp"

#include <chrono>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/threads.hpp"
#include "runtime/worker_pool.hpp"

namespace rouse::detail {
namespace {

/// A worker is stuck once it is in the same poll at two ticks in a row, so its tasks wait for two of these at most.
constexpr std::chrono::milliseconds tick{3};

}  // namespace

void Watch::start(WorkerPool& pool, std::string name) {
  thread_ = start_service_thread([this, &pool, name = std::move(name)] {
    name_this_thread(name, "watch");
    run(pool);
  });
}

void Watch::stop() noexcept {
  switch_.stop();
  if (thread_.joinable()) thread_.join();
}

void Watch::run(WorkerPool& pool) {
  std::vector<std::uint64_t> polls_at_last_tick(pool.workers.size());
  while (
      switch_.wait([&] { return pool.parking.all_asleep(); }, [] { return std::chrono::steady_clock::now() + tick; })) {
    for (const auto& worker : pool.workers) {
      const std::uint64_t polls = worker->polls.get();
      if (std::exchange(polls_at_last_tick[worker->index], polls) != polls) continue;
      if (TaskHeader* stranded = worker->take_next_slot()) stranded->deliver_wake();
      // Its own notification has no fence, and may have missed a worker that was falling asleep.
      if (worker->has_work_to_steal()) pool.parking.notify();
    }
    // A sleeper that is woken for nothing takes the seat when it lies down again.
    if (pool.parking.seat.is_vacant()) pool.parking.notify();
  }
}

}  // namespace rouse::detail
