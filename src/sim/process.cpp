#include "sim/process.hpp"

#include <csignal>

#include <rouse/coro/task.hpp>
#include <rouse/time/sleep.hpp>

#include "sim/disk/disk_call.hpp"
#include "sim/simulation.hpp"

namespace rouse::detail {
namespace {

constexpr std::size_t simulated_workers = 2;
constexpr std::chrono::milliseconds longest_blocking_call{1};

/// A real process would not have lived to throw the exceptions that come from the drain of a dead one.
ExceptionHandler while_alive(ExceptionHandler handler, std::shared_ptr<const bool> is_dead) {
  return [handler = std::move(handler), is_dead = std::move(is_dead)](const UnhandledException& unhandled) {
    if (!*is_dead) handler(unhandled);
  };
}

/// The pointer is weak because a call that is cancelled must be destroyed at once: it may refer to its caller's frame.
Task<> make_blocking_call(std::weak_ptr<BlockingJob> queued, Duration length) {
  const std::shared_ptr<BlockingJob> job = queued.lock();
  if (!job || !std::exchange(job->while_queued, nullptr)) co_return;
  {
    const Override<Scheduler*> as_on_the_pool(thread_context().services.scheduler, nullptr);
    const Override<GroupIndex> in_no_group(thread_context().services.group, 0);
    job->run();
  }
  co_await sleep(length);
  job->done.open();
}

}  // namespace

SimProcess::SimProcess(SimHost& own_host, ExceptionHandler handler, std::shared_ptr<bool> is_dead)
    : Scheduler(unlimited, 1, while_alive(std::move(handler), is_dead)),
      host(own_host),
      is_dead_(std::move(is_dead)),
      files_(own_host) {}

void SimProcess::mark_dead() noexcept {
  *is_dead_ = true;
  files_.cut_off();
}

void SimProcess::close_descriptors() noexcept {
  files_.cut_off();
  host.simulation.network.close_sockets(*this);
}

void SimProcess::start(TaskHeader& task) noexcept {
  if (!host.simulation.start(task)) drain_on_this_thread(task);
}

void SimProcess::schedule(TaskHeader& task) noexcept { host.simulation.schedule(task); }

std::shared_ptr<Scheduler> SimProcess::lease() { return host.simulation.share<Scheduler>(*this); }

std::shared_ptr<BlockingQueue> SimProcess::blocking_queue() noexcept {
  return host.simulation.share<BlockingQueue>(*this);
}

std::size_t SimProcess::parallelism() const noexcept { return simulated_workers; }

// Each blocking call is a task of its own, so that the seed decides when it runs.
void SimProcess::push(const std::shared_ptr<BlockingJob>& job) {
  const std::source_location place = std::source_location::current();
  TaskHeader* made = nullptr;
  if (job->uses_files) {
    made = new TaskCell<DiskCall>(*this, place, files_, job);
  } else {
    RandomGenerator& random = host.simulation.random;
    const Duration length = random.one_in(2) ? Clock::duration() : random.up_to(longest_blocking_call);
    made = new TaskCell<Task<>>(*this, place, make_blocking_call(job, length));
  }
  TaskHeader& task = *made;
  task.exempt_from_shutdown = true;
  job->while_queued = job;
  start(task);
  task.drop_handle();
}

std::shared_ptr<SignalTable> SimProcess::signal_table() { return host.simulation.share<SignalTable>(*this); }

std::shared_ptr<SimulatedSystem> SimProcess::share() noexcept { return host.simulation.share<SimulatedSystem>(*this); }

Result<void> SimProcess::subscribe(int number) {
  if (number == SIGKILL || number == SIGSTOP) return std::errc::invalid_argument;
  ++signals_[number].subscribers;
  return {};
}

std::uint64_t SimProcess::deliveries(int number) const noexcept {
  const auto found = signals_.find(number);
  return found == signals_.end() ? 0 : found->second.deliveries;
}

bool SimProcess::deliver(int number) noexcept {
  const auto found = signals_.find(number);
  if (found == signals_.end() || found->second.subscribers == 0) return false;
  ++found->second.deliveries;
  wake_waiters();
  return true;
}

}  // namespace rouse::detail
