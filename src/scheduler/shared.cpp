#include "scheduler/shared.hpp"

#include <algorithm>
#include <optional>

#include <rouse/detail/core/assertion.hpp>

#include "scheduler/core.hpp"
#include "thread/exit.hpp"
#include "thread/per_process.hpp"
#include "thread/shards.hpp"
#include "thread/tls_context.hpp"

namespace rouse::detail {

Shared::Shared(const Options& options)
    : Scheduler(options.max_tasks, options.cores + 1, options.on_unhandled_exception),
      idle(options.cores),
      outside_probe(options.histograms),
      use_io_uring(options.use_io_uring),
      fork_generation_(fork_generation()) {
  for (std::size_t index = 0; index < options.cores; ++index) {
    cores_.push_back(std::make_unique<Core>(*this, index, options.cores > 1, options.histograms));
    remotes_.push_back(&cores_.back()->remote());
  }
  prepare_group(groups()[0]);
}

Shared::~Shared() = default;

// An injection queue's producers are the cores and then the shards. Its consumers are the cores and then a dump.
void Shared::prepare_group(const GroupState& group) {
  injection_queues_[group.index] =
      std::make_unique<InjectionQueue>(remotes_.size() + injection_shard_count, remotes_.size() + 1,
                                       [this](std::size_t index) -> Registry& { return registry(index); });
  for (Remote* remote : remotes_) remote->add_queues(group.index);
}

bool Shared::belongs_to_this_process() const noexcept { return fork_generation_ == fork_generation(); }

// Returns null on an outside thread. The workers of another runtime are outside threads too.
inline Core* Shared::core_of_this_thread() const noexcept {
  return tls_context.services.scheduler == this ? tls_context.services.core : nullptr;
}

void Shared::start(TaskHeader& task) noexcept {
  const Services& here = tls_context.services;
  if (here.scheduler == this) [[likely]] {
    if (here.group != 0) task.choose_group(here.group);
    if (tls_context.poll.shielded && is_cancelling()) task.exempt_from_shutdown = true;
    if (here.core) [[likely]]
      return here.core->push_spawned(task);
  }
  start_without_core(task);
}

[[gnu::noinline]] void Shared::start_without_core(TaskHeader& task) noexcept {
  // A task that blocks in place keeps the workers running, and so does the parent of a scope's child.
  const bool keeps_workers = tls_context.services.scheduler == this || task.is_scope_child;
  const std::size_t shard = thread_number() % injection_shard_count;
  std::unique_lock guard(shards_[shard].lock);
  // After `halt`, only the exiting thread's spawns are drained. Any other thread that caught `Cancelled` might call
  // `exit` or `abort` itself.
  if ((closed_.load() && !keeps_workers) || (is_stopping() && own_thread_is_exiting())) {
    guard.unlock();
    return drain_on_this_thread(task);
  }
  shards_[shard].spawned.add();
  outside_probe.note_spawn(task);
  inject(shard, task.state.group(), std::array{&task});
}

void Shared::schedule(TaskHeader& task) noexcept {
  if (Core* core = core_of_this_thread()) [[likely]]
    return core->push_woken(task);
  if (!belongs_to_this_process()) return;

  const std::size_t shard = thread_number() % injection_shard_count;
  racy_point();
  const std::lock_guard guard(shards_[shard].lock);
  outside_probe.note_wake(task);
  inject(shard, task.state.group(), std::array{&task});
}

void Shared::wake_on_core(TaskHeader& task) noexcept {
  ROUSE_ASSERT(core_of_this_thread() != nullptr, "the calling thread has one of the runtime's cores");
  tls_context.services.core->wake(task);
}

void Shared::inject_again(GroupIndex group, std::span<TaskHeader* const> tasks) noexcept {
  const std::lock_guard guard(shards_.front().lock);
  inject(0, group, tasks);
}

// The caller holds the shard's lock.
void Shared::inject(std::size_t shard, GroupIndex group, std::span<TaskHeader* const> tasks) noexcept {
  injection_queue(group).push(remotes_.size() + shard, tasks);
  notify_without_fence();
}

void Shared::notify_if_tasks_are_left(Idle::Counts counts) noexcept {
  if (!counts.needs_searcher()) return;
  racy_point();
  full_fence();
  if (has_queued_tasks()) unpark_one();
}

bool Shared::has_queued_tasks() const noexcept {
  for (std::size_t group = 0, count = groups().size(); group < count; ++group) {
    if (injection_queue(group).size() > 0) return true;
  }
  return std::ranges::any_of(remotes_, &Remote::has_work_for_searchers);
}

[[gnu::noinline]] void Shared::unpark_one() noexcept {
  const std::optional<std::size_t> core = idle.take_parked();
  racy_point();
  if (core) remotes_[*core]->unpark();
}

void Shared::unpark(std::size_t core) noexcept {
  if (idle.cancel_park(core)) remotes_[core]->unpark();
}

void Shared::recall(std::size_t core) noexcept {
  remotes_[core]->is_recalled.store(true);
  racy_point();
  unpark(core);
}

Result<std::shared_ptr<Driver>> Shared::driver(Result<std::shared_ptr<Driver>> (*make)(std::size_t rings)) {
  if (driver_lock.driver()) return driver_;
  const std::lock_guard guard(making_driver_);
  if (!driver_) {
    Result<std::shared_ptr<Driver>> made = make(use_io_uring ? parallelism() : 0);
    if (!made) return made;
    driver_ = *std::move(made);
    driver_lock.install(*driver_);
    // Some core that is awake must know of the driver. If that core gets stuck, the monitor unparks another.
    core_of_this_thread() ? monitor_switch.turn_on() : unpark(0);
  }
  return driver_;
}

void Shared::for_each_registered_task(const std::function<void(TaskHeader&)>& visit) {
  for (std::size_t index = 0; index <= remotes_.size(); ++index) registry(index).for_each(visit);
}

std::uint64_t Shared::tasks_spawned() const noexcept {
  std::uint64_t sum = sum_over_cores(&CoreStatistics::spawned);
  for (const InjectionShard& shard : shards_) sum += shard.spawned.get();
  return sum;
}

std::uint64_t Shared::sum_over_cores(Counter CoreStatistics::* counter) const noexcept {
  std::uint64_t sum = (without_core_.*counter).get();
  for (const Remote* remote : remotes_) sum += (remote->statistics.*counter).get();
  return sum;
}

void Shared::count_without_core(Counter CoreStatistics::* counter) noexcept {
  const std::lock_guard guard(without_core_lock_);
  (without_core_.*counter).add();
}

// The registries hold the tasks that wait. A core reads the flag before each poll, which covers all other tasks.
void Shared::cancel_tasks() {
  if (!begin_cancelling()) return;
  for_each_registered_task([](TaskHeader& task) {
    if (!task.exempt_from_shutdown) task.cancel();
  });
}

// When this returns, each spawn that missed the flag has been counted, so a shutdown waits for its task.
void Shared::close() noexcept {
  closed_.store(true);
  wait_for_outside_threads();
}

void Shared::stop() noexcept {
  stopping_.store(true);
  for (Remote* remote : remotes_) remote->unpark();
}

// An outside thread that has woken the last task may still be unparking a core.
void Shared::finish_shutdown() noexcept {
  ROUSE_ASSERT(is_stopping(), "the cores stop before the driver does");
  wait_for_outside_threads();
  if (driver_) driver_->stop();
}

// In this order, a core that sees `is_cancelling` also sees `is_stopping`, and so drains nothing.
void Shared::halt() noexcept {
  stop();
  begin_cancelling();
}

void Shared::wait_for_outside_threads() noexcept {
  for (InjectionShard& shard : shards_) {
    const std::lock_guard guard(shard.lock);
  }
}

}  // namespace rouse::detail
