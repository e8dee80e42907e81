// Real workers, and the real monitor, with tasks from every source. A lost wake-up leaves a task queued while the
// workers are parked. Relacy reports that as a deadlock, or as a livelock if the monitor goes on checking.
#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "model.hpp"
#include "runtime.hpp"
#include "scheduler/run_in_host.hpp"

namespace rouse::model {
namespace {

using detail::Atomic;
using detail::Parker;

/// Stands in for epoll, with one source. Only a core that polls this driver can see the source's event.
class EventSource final : public detail::Driver {
 public:
  void raise(Waker& waker) {
    raised_.store(&waker);
    unpark();
  }

  void poll() noexcept override {
    if (fetched_ == nullptr) fetch();
    if (Waker* waker = fetched_) waker->wake();
    fetched_ = nullptr;
  }
  /// What a host's loop does with the epoll descriptor.
  void wait_until_readable(detail::WakeTime deadline = {}) {
    while (eventfd_.load() == 0 && futex_wait(eventfd_, 0, deadline)) {
    }
  }
  void park(detail::WakeTime deadline) noexcept override {
    wait_until_readable(deadline);
    fetch();
  }
  void unpark() noexcept override {
    eventfd_.store(1);
    futex_wake(eventfd_);
  }
  void add_to(Metrics&) const noexcept override {}
  void stop() noexcept override {}

 private:
  void fetch() {
    eventfd_.exchange(0);
    fetched_ = raised_.exchange(nullptr);
  }

  Atomic<std::uint32_t> eventfd_{0};
  Atomic<Waker*> raised_{nullptr};
  detail::Plain<Waker*> fetched_;  ///< Two cores that used the driver at once would race on this.
};

/// Up to three workers, an outside thread and perhaps the monitor. The model ends when every task has run.
class Workers : public Model {
 public:
  void thread(unsigned index) final {
    if (index < cores_) run_core(runtime_.core(index));
    if (index == most_cores) outside_thread();
    if (index == most_cores + 1 && has_monitor_) detail::Monitor(runtime_).run();
  }

  void verify() final { check(tasks_left_ == 0, "every task runs"); }

 protected:
  static constexpr unsigned most_cores = 3;

  Workers(unsigned core_count, bool has_monitor)
      : cores_(core_count), runtime_(core_count), has_monitor_(has_monitor) {}

  virtual void run_core(detail::Core& core) { run_worker(core); }
  virtual void outside_thread() = 0;
  virtual void task_done() {
    if (--tasks_left_ == 0) runtime_.stop_threads();
  }

  /// Spawns a task that waits to be woken once, and returns when `waker_` holds that task's waker.
  void spawn_waiting_task(bool installs_driver) {
    runtime_.spawn_future(poll_fn([=, this, has_waited = false](Context& cx) mutable -> Poll<void> {
      if (std::exchange(has_waited, true)) {
        check(message_ == 1, "a poll sees what was written before its wake");
        task_done();
        return ready;
      }
      if (installs_driver) install_driver();
      waker_ = cx.waker();
      has_waker_.unpark();
      return pending;
    }));
    has_waker_.park();
  }

  void install_driver() { driver_ = static_cast<EventSource*>(runtime_.driver(make_driver)->get()); }

  /// Wakes the waiting task, directly or by an event.
  void send_message(bool through_driver) {
    message_ = 1;
    through_driver ? driver_->raise(waker_) : waker_.wake();
  }

  const unsigned cores_;
  Runtime runtime_;
  unsigned tasks_left_ = 0;
  EventSource* driver_ = nullptr;

 private:
  static Result<std::shared_ptr<detail::Driver>> make_driver(std::size_t) { return std::make_shared<EventSource>(); }

  const bool has_monitor_;
  Waker waker_;
  Parker has_waker_;
  detail::Plain<int> message_;
};

/// Spawns, wakes and events from outside, and spawns that overflow a local queue. No task is stuck, so none of this may
/// need the monitor.
class ShortTasks final : public Workers {
 public:
  ShortTasks() : Workers(1 + choose(most_cores), false) { tasks_left_ = 2 + children_; }

 private:
  void outside_thread() override {
    spawn_waiting_task(maybe());
    dawdle(40);
    runtime_.spawn(
        [this] {
          for (unsigned child = 0; child < children_; ++child) runtime_.spawn([this] { task_done(); }, some_group());
          task_done();
        },
        some_group());
    dawdle(40);
    if (driver_ == nullptr && maybe()) install_driver();  // as a task does that blocks in place
    send_message(driver_ != nullptr && maybe());
  }

  SpawnOptions some_group() const { return {.group = maybe() ? group_ : GroupView()}; }

  const Group group_ = maybe() ? runtime_.add_group({.shares = 100}) : Group();
  const unsigned children_ = maybe() ? 0 : choose(2 * detail::first_queue_capacity + 3);
};

/// Two injected tasks, each of which keeps its worker until the other has begun. So the core that finds the first task
/// must see to it that another core finds the second.
class InjectedPair final : public Workers {
 public:
  InjectedPair() : Workers(most_cores, false) { tasks_left_ = 2; }

 private:
  void outside_thread() override {
    for (unsigned task = 0; task < 2; ++task) {
      dawdle(40);
      runtime_.spawn([this, task] {
        begun_[task].unpark();
        begun_[1 - task].park();
        task_done();
      });
    }
  }

  std::array<Parker, 2> begun_;
};

/// A task makes work that only its own core is sure to find, and then keeps its worker until that work is done.
class StuckCore final : public Workers {
 public:
  StuckCore() : Workers(2 + choose(most_cores - 1), true) { tasks_left_ = 2; }

 private:
  enum class Work { local_queue, lifo_slot, driver };

  void outside_thread() override {
    if (work_ != Work::local_queue) spawn_waiting_task(work_ == Work::driver);
    dawdle(40);
    runtime_.spawn([this] {
      // A switch that is on already orders nothing, so the work itself must publish what the monitor hands on.
      if (maybe()) runtime_.monitor_switch.turn_on();
      if (maybe()) detail::tls_context.services.core->remote().steal_back_off.begin(distant_future);
      dawdle(20);
      if (work_ == Work::local_queue) {
        runtime_.spawn([this] { task_done(); });  // This is the push without a fence.
      } else {
        send_message(work_ == Work::driver);
      }
      work_done_.park();
      task_done();
    });
  }

  void task_done() override {
    Workers::task_done();
    work_done_.unpark();
  }

  const Work work_ = static_cast<Work>(choose(3));
  Parker work_done_;
};

/// A task gives up its core in the middle of a poll, and recalls it once the outside thread, which stands in for a
/// spare thread, has run a child on it. The recall must reach that thread whether it is searching, parking or parked.
/// Or else the task ends without the core, which the spare thread goes on running.
class BlockInPlace final : public Workers {
 public:
  BlockInPlace() : Workers(1 + choose(2), false) { tasks_left_ = 2; }

 private:
  void outside_thread() override {
    runtime_.spawn([this] { block(*detail::tls_context.services.core); });
    core_is_free_.park();
    check(run_worker(*core_) == returns_, "the spare thread runs the core until it is recalled");
    core_is_back_.unpark();
  }

  void block(detail::Core& core) {
    if (maybe()) install_driver();
    const auto child = [this] {
      task_done();
      child_done_.unpark();
    };
    const bool spawns_before = maybe();
    if (spawns_before) runtime_.spawn(child);
    core.suspend_poll();
    core_ = &core;
    core_is_free_.unpark();
    if (!spawns_before) runtime_.spawn(child);
    child_done_.park();
    dawdle(40);
    if (!returns_) return task_done();
    runtime_.recall(core.remote().index);
    core_is_back_.park();
    core.remote().is_recalled.store(false);
    core.resume_poll();
    task_done();
  }

  const bool returns_ = maybe();
  detail::Plain<detail::Core*> core_;
  Parker core_is_free_;
  Parker core_is_back_;
  Parker child_done_;
};

/// There is no timer thread, so a core must wake for its timer by itself, even as another thread unparks it for a task.
class OwnTimer final : public Workers {
 public:
  OwnTimer() : Workers(1 + choose(2), false) {
    tasks_left_ = 2;
    timer_shard = &shard_;
  }

 private:
  void outside_thread() override {
    runtime_.spawn_future(poll_fn([this](Context& cx) -> Poll<void> {
      if (timer_.fired) {
        task_done();
        return ready;
      }
      if (maybe()) install_driver();
      const Clock::time_point time(now().time_since_epoch());
      timer_.deadline = time + std::chrono::milliseconds(choose(4));
      detail::tls_context.services.core_timers->get().arm(timer_, cx.waker(), time);
      return pending;
    }));
    dawdle(60);
    runtime_.spawn([this] { task_done(); });
  }

  detail::TimerParker timer_thread_;
  detail::TimerShard shard_{timer_thread_};
  detail::TimerEntry timer_;
};

/// A host's loop visits the core only when the driver is readable. A visit may end with tasks left, or may sleep in the
/// driver itself. Spawns, wakes, events and a recall must all reach it.
class Hosted final : public Workers {
 public:
  Hosted() : Workers(1, false) {
    tasks_left_ = 4;
    install_driver();
    const detail::Core::Guard guard(runtime_.core(0));
    runtime_.core(0).park_in_host();
  }

 private:
  void run_core(detail::Core& core) override {
    while (tasks_left_ > 0) {
      if (choose(8) > 0) driver_->wait_until_readable();
      detail::HostVisit visit{.sleeps = maybe()};
      if (maybe()) visit.deadline = now() + std::chrono::milliseconds(choose(2));
      const auto is_done = [&] { return tasks_left_ == 0 || maybe(); };
      while (run_in_host(core, nullptr, visit, is_done) == detail::VisitEnd::recalled) {
        core.remote().is_recalled.store(false);
        task_done();
      }
    }
  }

  void outside_thread() override {
    spawn_waiting_task(false);
    dawdle(40);
    runtime_.spawn([this] {
      runtime_.spawn([this] { task_done(); });
      task_done();
    });
    dawdle(40);
    runtime_.recall(0);
    dawdle(40);
    send_message(maybe());
  }

  void task_done() override { --tasks_left_; }
};

}  // namespace
}  // namespace rouse::model

int main() {
  using namespace rouse::model;
  const bool all_hold = holds<ShortTasks>("short tasks", 30'000) && holds<InjectedPair>("injected pair", 30'000) &&
                        holds<StuckCore>("stuck core", 30'000) && holds<BlockInPlace>("block in place", 20'000) &&
                        holds<OwnTimer>("own timer", 10'000) && holds<Hosted>("hosted", 20'000);
  return all_hold ? 0 : 1;
}
