// Runs the handlers and the reads and writes of one `AsioStream`, one at a time, inside the polls of its drivers.
//
// A driver is a future that awaits one of the stream's operations, so in the usual case no task is spawned. While there
// are jobs and no such future, a task of the strand's own is the driver. Any driver may run any job, and every wake
// goes to all drivers, so an operation that waits for another does not depend on who awaits that other one.
//
// Any thread may post or wake. `lock_` guards every field but `waiting_` and `runner_handles_`, which belong to the
// driver that is running jobs. No job is run or destroyed under the lock.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include <rouse/core/budget.hpp>
#include <rouse/detail/asio/handler_runtime.hpp>
#include <rouse/detail/core/list.hpp>
#include <rouse/detail/coro/pool.hpp>
#include <rouse/detail/sync/waker_slot.hpp>
#include <rouse/detail/thread/thread_address.hpp>

namespace rouse::detail {

/// A posted function, or a read or a write.
class StrandJob : public ListLinks<StrandJob>, public Pooled {
 public:
  virtual ~StrandJob() = default;
  /// Returns true once the job has ended. A job that is told to abort must end.
  virtual bool poll(Context& cx, bool must_abort) = 0;
};

template <class Fn>
class FunctionJob final : public StrandJob {
 public:
  explicit FunctionJob(Fn fn) : fn_(std::move(fn)) {}
  bool poll(Context&, bool) override {
    fn_();
    return true;
  }

 private:
  Fn fn_;
};

template <class Fn>
std::unique_ptr<StrandJob> make_job(Fn&& fn) {
  return std::make_unique<FunctionJob<std::decay_t<Fn>>>(std::forward<Fn>(fn));
}

/// A strand lives as long as its handles. A socket may keep the strand's waker for longer, so the object
/// stays, without its jobs and its runtime, until the last waker is gone.
class Strand final : public CountedWakeable {
 public:
  struct Driver : ListLinks<Driver> {
    WakerSlot waker;
  };

  /// Beast copies its executor dozens of times for each message. So this is no `shared_ptr`: a copy that a job makes
  /// or drops needs no atomic operation.
  class Handle {
   public:
    Handle() noexcept = default;
    [[gnu::always_inline]] explicit Handle(Strand* strand) noexcept : strand_(strand) {
      if (strand_) strand_->count_handle(+1);
    }
    [[gnu::always_inline]] Handle(const Handle& other) noexcept : Handle(other.strand_) {}
    Handle(Handle&& other) noexcept : strand_(std::exchange(other.strand_, nullptr)) {}
    Handle& operator=(Handle other) noexcept {
      std::swap(strand_, other.strand_);
      return *this;
    }
    [[gnu::always_inline]] ~Handle() {
      if (strand_) strand_->count_handle(-1);
    }

    explicit operator bool() const noexcept { return strand_ != nullptr; }
    Strand* operator->() const noexcept { return strand_; }
    Strand& operator*() const noexcept { return *strand_; }
    bool operator==(const Handle&) const noexcept = default;

   private:
    Strand* strand_ = nullptr;
  };

  static Handle make() {
    Handle strand(new Strand);
    strand->adopt_current_runtime();
    return strand;
  }

  /// Makes the strand poll its waiting jobs again.
  const Waker& waker() const noexcept { return waker_; }

  void wake_by_ref() noexcept override {
    Locked locked(lock_);
    is_woken_ = true;
    wake_drivers(locked);
  }

  // The relaxed load pairs with nothing. Only this thread can have stored its own address.
  [[gnu::always_inline]] bool is_running_here() const noexcept {
    return runner_.load(std::memory_order_relaxed) == this_threads_address();
  }

  void post(std::unique_ptr<StrandJob> job) {
    {
      Locked locked(lock_);
      if (drivers_.is_empty() && !adopt_current_runtime())
        throw_usage_error("this AsioStream has no runtime to run handlers on: make it inside a task");
      queue_.push_back(*job.release());
      if (!drivers_.is_empty()) return wake_drivers(locked);
      drivers_.push_back(task_driver_);
    }
    spawn_task();
  }

  /// Makes `driver` one of the drivers until it leaves, posts `job` if there is one, and runs what is ready.
  void drive(Driver& driver, Context& cx, std::unique_ptr<StrandJob> job = {}, bool is_cancelled = false) {
    List<StrandJob> batch;
    {
      Locked locked(lock_);
      adopt_current_runtime();
      if (!driver.is_linked()) drivers_.push_back(driver);
      if (job) queue_.push_back(*job.release());
      is_woken_ = is_woken_ || is_cancelled;
      // The driver that is running will see the job, or else wake the drivers.
      if (is_running() || !has_ready_jobs()) return driver.waker.set(cx.waker(), locked);
      set_runner(this_threads_address());
      batch = take_ready_jobs();
    }
    Context inner = cx.with_waker(waker_);
    for (int round = 1;; ++round) {
      while (StrandJob* next = batch.pop_front()) run(std::unique_ptr<StrandJob>(next), inner, is_cancelled);
      Locked locked(lock_);
      if (has_ready_jobs() && round < rounds_per_poll) {
        batch = take_ready_jobs();
        continue;
      }
      set_runner(nullptr);
      handles_ += std::exchange(runner_handles_, 0);
      driver.waker.set(cx.waker(), locked);
      if (has_ready_jobs()) wake_drivers(locked);
      return;
    }
  }

  /// The last driver to leave hands any jobs over to a task.
  void leave(Driver& driver) noexcept {
    {
      Locked locked(lock_);
      remove(driver, locked);
      task_driver_.waker.wake(locked);  // This driver may have ended the jobs that the strand's task is waiting for.
      if (!drivers_.is_empty() || !has_jobs() || !runtime_) return;
      drivers_.push_back(task_driver_);
    }
    spawn_task();
  }

 private:
  /// A chain of jobs that are all ready yields after this many, since each may have made a system call.
  static constexpr int rounds_per_poll = 16;

  /// The future of the strand's own task. Its drain aborts the reads and writes, unless another driver is there to
  /// decide about them, as one inside a `shield` may.
  struct DriverTask {
    Poll<void> poll(Context& cx) const {
      if (step(cx, false)) return ready;
      return pending;
    }
    Drain<void> poll_cancel(Context& cx) const {
      if (step(cx, true)) return std::nullopt;
      return pending;
    }
    void describe(Inspector& inspector) const { inspector.waits_for("an AsioStream"); }

    bool step(Context& cx, bool is_cancelled) const {
      if (strand->end_task_if_needless()) return true;
      strand->drive(strand->task_driver_, cx, nullptr, is_cancelled);
      return strand->end_task_if_needless();
    }

    Handle strand;
  };

  [[gnu::always_inline]] void count_handle(std::ptrdiff_t change) noexcept {
    if (is_running_here()) [[likely]] {
      runner_handles_ += change;
    } else {
      count_handle_under_lock(change);
    }
  }

  [[gnu::noinline]] void count_handle_under_lock(std::ptrdiff_t change) noexcept {
    {
      const std::lock_guard guard(lock_);
      handles_ += change;
      // While a driver runs, `runner_handles_` holds part of the count. That driver has a handle, so this is not the
      // last.
      if (is_running() || handles_ > 0) return;
    }
    for (List<StrandJob>* jobs : {&queue_, &waiting_}) jobs->unlink_all([](StrandJob& job) { delete &job; });
    runtime_.reset();
    const Waker own = std::move(waker_);
  }

  void run(std::unique_ptr<StrandJob> job, Context& cx, bool is_cancelled) noexcept {
    if (is_cancelled && !runtime_->may_run_when_cancelled()) return;
    try {
      const BranchBudget budget(cx);
      if (!job->poll(cx, is_cancelled)) waiting_.push_back(*job.release());
    } catch (...) {
      report_here(std::current_exception());
    }
  }

  /// The caller has added `task_driver_` to the drivers. If the spawn fails, the jobs wait for the next driver.
  void spawn_task() noexcept {
    try {
      runtime_->spawn(DriverTask{Handle(this)}, std::source_location::current());
    } catch (...) {
      report_here(std::current_exception());
      Locked locked(lock_);
      remove(task_driver_, locked);
    }
  }

  bool end_task_if_needless() noexcept {
    Locked locked(lock_);
    const bool is_only_driver = task_driver_.next == &task_driver_;
    if (is_only_driver && has_jobs()) return false;
    remove(task_driver_, locked);
    return true;
  }

  // The rest is called under the lock.

  /// Returns false if the strand has yet to be used inside any runtime.
  bool adopt_current_runtime() {
    if (!runtime_ && thread_context().services.scheduler != nullptr) runtime_.emplace(current_spawner());
    return runtime_.has_value();
  }

  // These relaxed operations pair with nothing, since the lock orders them.
  bool is_running() const noexcept { return runner_.load(std::memory_order_relaxed) != nullptr; }
  void set_runner(const void* thread) noexcept { runner_.store(thread, std::memory_order_relaxed); }

  bool has_ready_jobs() const noexcept { return is_woken_ || !queue_.is_empty(); }
  /// No driver may be running.
  bool has_jobs() const noexcept { return !queue_.is_empty() || !waiting_.is_empty(); }

  /// New jobs come first, so that a cancellation reaches a read before the read takes the bytes that have just come.
  List<StrandJob> take_ready_jobs() noexcept {
    List<StrandJob> jobs = std::exchange(queue_, {});
    if (std::exchange(is_woken_, false)) waiting_.unlink_all([&](StrandJob& job) { jobs.push_back(job); });
    return jobs;
  }

  void wake_drivers(Locked& locked) noexcept {
    if (is_running()) return;
    for (Driver* driver = drivers_.front(); driver; driver = drivers_.after(*driver)) driver->waker.wake(locked);
  }

  void remove(Driver& driver, Locked& locked) noexcept {
    drivers_.remove(driver);
    driver.waker.clear(locked);
  }

  SpinLock lock_;
  bool is_woken_ = false;
  Atomic<const void*> runner_{nullptr};  ///< The thread that is running jobs, if any.
  List<StrandJob> queue_;                ///< The jobs that have not been polled yet.
  List<StrandJob> waiting_;
  List<Driver> drivers_;
  Driver task_driver_;
  std::optional<HandlerRuntime> runtime_;  ///< Stays the same from when it is set until the last handle is gone.
  Waker waker_{this};
  std::ptrdiff_t handles_ = 0;
  std::ptrdiff_t runner_handles_ = 0;  ///< What the running jobs have added to the count, or taken from it.
};

}  // namespace rouse::detail
