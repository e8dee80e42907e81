// Finds the tasks of a runtime that goes on running. Each is held only while it describes itself.
#include <mutex>
#include <set>

#include <rouse/runtime/runtime.hpp>

#include "observe/dump_builder.hpp"
#include "runtime/worker_pool.hpp"

namespace rouse {
namespace detail {
namespace {

/// For a task that is neither open to inspection nor on a worker. That lasts an instant, unless a thread loses its CPU.
constexpr unsigned inspection_attempts = 28;

class Dumping {
 public:
  explicit Dumping(WorkerPool& pool) : pool_(pool), one_at_a_time_(pool.dumping) { tell_workers(true); }
  Dumping(const Dumping&) = delete;
  Dumping& operator=(const Dumping&) = delete;
  ~Dumping() { tell_workers(false); }

  // A task goes from a queue to its first poll and from there to a registry, so they are looked at in that order.
  void find_tasks(DumpBuilder& builder) {
    pool_.list_queued_tasks();
    for (const auto& worker : pool_.workers) {
      in_next_slots_.insert(worker->next_task());
      if (const auto poll = worker->current.read(); poll && poll->listed == nullptr) {
        builder.add_first_poll(pool_.task_id(worker->index, poll->serial), poll->spawned_at, worker->index);
      }
    }
    pool_.for_each_listed_task([&](TaskHeader& task) { add(task, builder); });
  }

 private:
  void tell_workers(bool dumping) const noexcept {
    for (const auto& worker : pool_.workers) worker->probe.set_dumping(dumping);
  }

  void add(TaskHeader& task, DumpBuilder& builder) {
    while (!builder.try_inspect(task, in_next_slots_.contains(&task)) && !task.state.is_complete()) {
      const std::optional<std::size_t> worker = worker_of(task);
      if (worker || attempts_ == inspection_attempts) return builder.add_uninspected(task, worker);
      back_off(attempts_++);
    }
    attempts_ = 0;
  }

  std::optional<std::size_t> worker_of(const TaskHeader& task) const noexcept {
    for (const auto& worker : pool_.workers) {
      if (const auto poll = worker->current.read(); poll && poll->listed == &task) return worker->index;
    }
    return std::nullopt;
  }

  WorkerPool& pool_;
  std::lock_guard<std::mutex> one_at_a_time_;
  std::set<const TaskHeader*> in_next_slots_;
  unsigned attempts_ = 0;  ///< Since the last success, so that many such tasks cost one wait.
};

}  // namespace
}  // namespace detail

Dump Runtime::dump() const {
  pool_->check_usable();
  detail::DumpBuilder builder;
  detail::Dumping(*pool_).find_tasks(builder);
  return builder.finish();
}

}  // namespace rouse
