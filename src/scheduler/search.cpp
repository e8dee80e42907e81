// What a worker does when it has no task at hand.
#include <algorithm>
#include <array>
#include <chrono>

#include "runtime/worker_pool.hpp"
#include "scheduler/core.hpp"
#include "thread/tls_context.hpp"

namespace rouse::detail {
namespace {

using namespace std::chrono_literals;

/// A searcher looks this many times before it sleeps, since waking it again costs its waker several microseconds.
constexpr unsigned search_rounds = 8;
/// Each look takes cache lines from whoever is filling the queues. The gap of about 2 µs lets a batch build up.
constexpr unsigned pauses_between_rounds = 64;
/// After a longer sleep than this, tasks are taken to be rare, and the worker goes back to sleep without spinning.
constexpr auto short_sleep = 100us;

}  // namespace

TaskHeader* Core::find_task() noexcept {
  const auto has_work = [this] { return pool_.has_queued_tasks(); };
  if (TaskHeader* task = take_injected()) return task;
  if (TaskHeader* task = spinning_pays_ && poll_driver() ? queue_.pop() : nullptr) return task;

  for (bool searching = pool_.parking.begin_search();; searching = true) {
    if (TaskHeader* task = searching ? search() : nullptr) {
      pool_.parking.end_search(has_work);
      return task;
    }
    parks.add();
    Driver* driver = pool_.parking.seat.try_take();
    if (pool_.parking.lie_down(index, searching, has_work, driver)) pool_.all_workers_sleep();
    if (!sleep(driver)) return nullptr;
    if (driver) leave_seat(*driver);
  }
}

bool Core::sleep(Driver* driver) noexcept {
  const auto fell_asleep = std::chrono::steady_clock::now();
  busy.pause(fell_asleep);
  probe.note(TraceRecord::Kind::park);
  if (!pool_.parking.sleep(index, driver)) return false;
  probe.note(TraceRecord::Kind::unpark);
  const auto woke = std::chrono::steady_clock::now();
  busy.resume(woke);
  spinning_pays_ = woke - fell_asleep < short_sleep;
  pool_.stall_watch.turn_on();
  return true;
}

bool Core::poll_driver() noexcept {
  Driver* driver = pool_.parking.seat.try_take();
  if (!driver) return false;
  driver->collect(false);
  leave_seat(*driver);
  return true;
}

void Core::leave_seat(Driver& driver) noexcept {
  driver.deliver();
  pool_.parking.seat.leave();
  pool_.watch.turn_on();  // it finds a sleeper for the seat, if this worker stays away
}

TaskHeader* Core::search() noexcept {
  for (unsigned round = 1;; ++round) {
    if (TaskHeader* task = queue_.pop()) return task;  // the driver may have woken some
    if (TaskHeader* task = take_injected()) return task;
    if (TaskHeader* task = steal()) return task;
    if (round == search_rounds || !spinning_pays_) return nullptr;
    spin(pauses_between_rounds);
    poll_driver();
  }
}

TaskHeader* Core::steal() noexcept {
  std::array<TaskHeader*, batch> loot;
  const std::size_t workers = pool_.workers.size();
  const std::size_t first = tls_context.services.random_below(workers);
  for (std::size_t i = 0; i < workers; ++i) {
    Core& victim = *pool_.workers[(first + i) % workers];
    if (&victim == this) continue;
    if (const std::size_t count = victim.queue_.take_half(loot); count > 0) {
      steals.add(count);
      probe.note(TraceRecord::Kind::steal, victim.index, count);
      return keep(std::span(loot).first(count));
    }
    if (TaskHeader* task = steal_fork(victim)) return task;
  }
  return nullptr;
}

TaskHeader* Core::steal_fork(Core& victim) noexcept {
  Stealable* fork = victim.deque.is_empty() ? nullptr : victim.deque.steal();
  TaskHeader* task = fork ? fork->become_task(pool_) : nullptr;
  if (task) {
    spawned.add();
    steals.add();
    probe.note(TraceRecord::Kind::steal, victim.index, 1);
  }
  return task;
}

TaskHeader* Core::take_injected() noexcept {
  const std::size_t waiting = pool_.injected.size();
  if (waiting == 0) return nullptr;
  // With a backlog of its own it takes one: more would only overflow again. Those that it has lent had room before.
  const std::size_t lent = lent_.load(std::memory_order_relaxed);
  const bool has_backlog = queue_.size() >= (lent > 0 ? queue_capacity - batch : batch);
  const std::size_t share = has_backlog ? 1 : std::min(waiting / pool_.workers.size() + 1, batch);
  std::array<TaskHeader*, batch> taken;
  const std::size_t count = pool_.injected.pop(index, std::span(taken).first(share));
  if (lent > 0) lent_.store(lent - std::min(lent, count), std::memory_order_relaxed);
  return count == 0 ? nullptr : keep(std::span(taken).first(count));
}

// Returns the first, and queues the rest.
TaskHeader* Core::keep(std::span<TaskHeader*> tasks) noexcept {
  for (TaskHeader* task : tasks.subspan(1)) enqueue(*task);
  if (tasks.size() > 1) offer_to_peers();
  return tasks.front();
}

}  // namespace rouse::detail
