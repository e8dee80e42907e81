// Workers that search and sleep as `Worker::find_task` does, and the two primitives under them. A lost wake-up leaves a
// task queued while they sleep, which is a deadlock.
#include "scheduler/idle.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <span>

#include "model.hpp"

namespace {

using namespace rouse::detail;
using namespace rouse::model;

/// Stands in for epoll. An event becomes a task when it is delivered, and only whoever polls the driver can see it.
class EventSource final : public Driver {
 public:
  void raise(Atomic<bool>& task) {
    event_.store(&task);
    interrupt();
  }

  void collect(bool wait) noexcept override {
    while (bell_.exchange(0) == 0 && wait) futex_wait(bell_, 0, {});
    collected_ = event_.exchange(nullptr);
  }
  void deliver() noexcept override {
    if (Atomic<bool>* task = collected_) task->store(true, std::memory_order_release);
    collected_ = nullptr;
  }
  void interrupt() noexcept override {
    bell_.store(1);
    futex_wake(bell_);
  }
  std::size_t sources() const noexcept override { return 1; }
  void stop() noexcept override {}

 private:
  Atomic<std::uint32_t> bell_{0};
  Atomic<Atomic<bool>*> event_{nullptr};
  Plain<Atomic<bool>*> collected_;
};

class WorkersAndProducer final : public Model {
 public:
  WorkersAndProducer() {
    if (has_driver_) parking_.seat.install(driver_);
  }

  void thread(unsigned index) override {
    if (index < workers_) work(index);
    if (index == most_workers) produce();
  }

  void verify() override { check(taken_ == tasks_.size(), "every task is taken"); }

 private:
  static constexpr unsigned most_workers = 3;

  void produce() {
    for (Atomic<bool>& queued : tasks_) {
      for (unsigned delay = choose(8); delay > 0; --delay) spin(1);
      if (has_event_ && &queued == &tasks_.back()) {
        driver_.raise(queued);
      } else if (injects_) {
        queued.store(true);
        parking_.notify_without_fence();
      } else {
        queued.store(true, std::memory_order_release);
        parking_.notify();
      }
    }
  }

  void work(unsigned worker) {
    while (find_task(worker)) {
      if (++taken_ == tasks_.size()) parking_.stop();
      // A task may keep its worker for good, and then the next one needs another. An event would need the watch.
      if (!has_event_ && maybe()) return;
    }
  }

  bool find_task(unsigned worker) {
    const auto has_work = [this] { return std::ranges::any_of(tasks_, [this](auto& task) { return looks(task); }); };
    for (bool searching = parking_.begin_search();; searching = true) {
      if (searching && take()) {
        parking_.end_search(has_work);
        return true;
      }
      Driver* driver = parking_.seat.try_take();
      parking_.lie_down(worker, searching, has_work, driver);
      if (!parking_.sleep(worker, driver)) return false;
      if (driver) {
        driver->deliver();
        parking_.seat.leave();
      }
    }
  }

  // The injection queue's count is sequentially consistent, and a local queue's size is relaxed.
  bool looks(const Atomic<bool>& queued) const {
    return queued.load(injects_ ? std::memory_order_seq_cst : std::memory_order_relaxed);
  }

  bool take() {
    return std::ranges::any_of(
        tasks_, [this](Atomic<bool>& task) { return looks(task) && task.exchange(false, std::memory_order_acquire); });
  }

  const unsigned workers_ = 1 + choose(most_workers);
  const bool injects_ = maybe();
  const bool has_driver_ = maybe();
  const bool has_event_ = has_driver_ && maybe();
  EventSource driver_;
  Parking parking_{workers_};
  std::array<Atomic<bool>, most_workers> slots_;
  std::span<Atomic<bool>> tasks_ = std::span(slots_).first(1 + choose(workers_));
  unsigned taken_ = 0;
};

/// Two threads pass a ball to and fro. One of them waits with deadlines.
class Rally final : public Model {
 public:
  void thread(unsigned index) override {
    for (unsigned turn = index; index < 2 && turn < turns; turn += 2) {
      if (turn > 0) {
        while (!parkers_[index].park(index == 0 ? WakeTime() : now())) {
        }
      }
      check(ball_ == turn, "park returns true only after an unpark");
      ball_ = turn + 1;
      parkers_[1 - index].unpark();
    }
  }

 private:
  static constexpr unsigned turns = 5;
  std::array<Parker, 2> parkers_;
  Plain<unsigned> ball_;
};

class Contention final : public Model {
 public:
  void thread(unsigned) override {
    const std::lock_guard guard(lock_);
    const unsigned before = count_;
    spin(1);
    count_ = before + 1;
  }

  void verify() override { check(count_ == most_threads, "no update is lost"); }

 private:
  SpinLock lock_;
  Plain<unsigned> count_;
};

}  // namespace

int main() {
  const bool all_hold = holds<Rally>("parker", 20'000) && holds<Contention>("spin lock", 10'000) &&
                        holds<WorkersAndProducer>("parking", 250'000);
  return all_hold ? 0 : 1;
}
