#include "scheduler/monitor.hpp"

#include <cstdint>
#include <utility>
#include <vector>

#include "runtime/worker_pool.hpp"
#include "thread/threads.hpp"

namespace rouse::detail {
namespace {

/// A worker is stuck once it is in the same poll at two ticks in a row, so its tasks wait for two of these at most.
constexpr std::chrono::milliseconds rescue_tick{3};

void rescue(WorkerPool& pool, std::vector<std::uint64_t>& polls_at_last_tick) {
  for (const auto& worker : pool.workers) {
    const std::uint64_t polls = worker->current.polls();
    if (std::exchange(polls_at_last_tick[worker->index], polls) != polls) continue;
    if (TaskHeader* stranded = worker->take_next_slot()) stranded->deliver_wake();
    // Its own notification has no fence, and may have missed a worker that was falling asleep.
    if (worker->has_work_to_steal()) pool.parking.notify();
  }
  // A sleeper that is woken for nothing takes the seat when it lies down again.
  if (pool.parking.seat.is_vacant()) pool.parking.notify();
}

}  // namespace

void Watch::start(WorkerPool& pool, std::string name, const char* suffix, std::chrono::nanoseconds tick,
                  std::function<void()> on_tick, bool runs_users_code) {
  auto body = [this, &pool, name = std::move(name), suffix, tick, on_tick = std::move(on_tick)] {
    name_this_thread(name, suffix);
    const auto next_tick = [tick] { return std::chrono::steady_clock::now() + tick; };
    while (switch_.wait([&] { return pool.parking.all_asleep(); }, next_tick)) on_tick();
  };
  thread_ = runs_users_code ? start_thread(pool.thread_settings, std::move(body))
                            : start_service_thread(std::move(body), pool.thread_settings);
}

void Watch::stop(WakeTime deadline) noexcept {
  switch_.stop();
  join_thread(thread_, deadline);
}

void start_rescues(WorkerPool& pool, const RuntimeOptions& options) {
  pool.watch.start(
      pool, options.thread_name, "watch", rescue_tick,
      [&pool, polls = std::vector<std::uint64_t>(options.workers)]() mutable { rescue(pool, polls); }, false);
}

}  // namespace rouse::detail
