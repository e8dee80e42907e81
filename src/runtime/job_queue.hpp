// The blocking pool's queue of jobs, and the threads that wait for those jobs.
//
// The pool's lock guards everything here, and every function but `Unpark::deliver` needs that lock.
//
// Unparking a thread costs more than a short job does, so a push does not always unpark one. A thread is *searching*
// from when it is started or picked to be unparked until it takes a job or parks. Such a thread runs no user's code.
// The rule is that while a job is queued and a thread is parked, some thread is searching. A push keeps the rule, and
// so does a searcher that takes a job: each unparks a thread if need be. So jobs that block still get a thread each,
// while one thread runs many short jobs in a row.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>

#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/core/atomics.hpp>
#include <rouse/detail/core/list.hpp>

#include "core/parker.hpp"

namespace rouse::detail {

/// A thread's node in the list of parked threads. It is shared, because the thread may see an unpark and end while
/// the call that unparks it is still under way.
struct JobWaiter : ListLinks<JobWaiter>, std::enable_shared_from_this<JobWaiter> {
  Parker parker;
};

template <class Job>
class JobQueue {
 public:
  /// A thread that has been picked to search, if any. Deliver this after releasing the lock, which the thread needs.
  struct [[nodiscard]] Unpark {
    void deliver() const noexcept {
      if (waiter) waiter->parker.unpark();
    }
    std::shared_ptr<JobWaiter> waiter;
  };

  // The relaxed accesses to `size_` pair with nothing. The lock orders them, and a spinning thread takes only a hint.
  std::size_t size() const noexcept { return size_.load(std::memory_order_relaxed); }

  /// Call `pick_searcher` afterwards.
  void push(Job& job) noexcept {
    jobs_.push_back(job);
    size_.store(size() + 1, std::memory_order_relaxed);
  }

  void remove(Job& job) noexcept {
    jobs_.remove(job);
    size_.store(size() - 1, std::memory_order_relaxed);
  }

  /// Counts a thread that is about to call `search`: a new one, or one that has finished its job.
  void add_searcher() noexcept { ++searching_; }

  /// Picks a parked thread if the queued jobs need another searcher. `running` is the number of jobs that are running.
  Unpark pick_searcher(std::size_t running) noexcept {
    if (searching_ >= std::min(size(), 1 + running / running_jobs_per_searcher) || parked_.is_empty()) return {};
    ++searching_;
    return {parked_.pop_front()->shared_from_this()};
  }

  /// Waits for a job, and ends the caller's search. Call `pick_searcher` afterwards. Returns null if the queue is
  /// empty, and either it is closed or the time that `deadline()` gives has passed. `guard` is released for each wait.
  template <class Guard, class Deadline>
  Job* search(JobWaiter& self, Guard& guard, Deadline deadline) noexcept {
    ROUSE_ASSERT(searching_ > 0, "a thread counts as searching before it searches");
    if (must_wait()) spin_if_it_pays(guard);
    if (must_wait()) {
      const WakeTime until = deadline();
      while (park(self, guard, until) && must_wait()) {
      }
    }
    --searching_;
    Job* job = jobs_.front();
    if (job) remove(*job);
    return job;
  }

  /// From now on no thread waits for a job.
  void close() noexcept {
    is_closed_ = true;
    for (; !parked_.is_empty(); ++searching_) parked_.pop_front()->parker.unpark();
  }

 private:
  /// Many running jobs show that the jobs are long. The searchers then multiply, so that the last job of a burst does
  /// not wait for as many unparks in a row as there are jobs.
  static constexpr std::size_t running_jobs_per_searcher = 2;
  /// A spin lasts up to some 10 µs, which is about what it costs to park a thread and unpark it.
  static constexpr unsigned looks_in_a_spin = 40;
  static constexpr unsigned pauses_between_looks = 8;
  /// Each spin that finds no job doubles the number of searches that go without one, up to this many.
  static constexpr unsigned most_skipped_spins = 255;

  bool must_wait() const noexcept { return jobs_.is_empty() && !is_closed_; }

  // A task that makes one call after another sends its next job within microseconds. One thread is enough to catch it.
  template <class Guard>
  void spin_if_it_pays(Guard& guard) noexcept {
    if (searching_ > 1) return;
    if (skipped_spins_ < spins_to_skip_) {
      ++skipped_spins_;
      return;
    }
    guard.unlock();
    unsigned looks = 0;
    for (; looks < looks_in_a_spin && size() == 0; ++looks) spin(pauses_between_looks);
    guard.lock();
    skipped_spins_ = 0;
    spins_to_skip_ = looks < looks_in_a_spin ? 0 : std::min(2 * spins_to_skip_ + 1, most_skipped_spins);
  }

  // Returns false if the deadline came first. The thread counts as searching again in either case.
  template <class Guard>
  bool park(JobWaiter& self, Guard& guard, WakeTime deadline) noexcept {
    --searching_;
    parked_.push_front(self);
    guard.unlock();
    const bool was_unparked = self.parker.park(deadline);
    guard.lock();
    ROUSE_ASSERT(!was_unparked || !self.is_linked(), "a thread is unparked only after it has been picked");
    if (was_unparked) return true;
    if (self.is_linked()) {
      parked_.remove(self);
      ++searching_;
      return false;
    }
    // Another thread has picked this one since the deadline, and its unpark must not end a later park.
    guard.unlock();
    self.parker.park();
    guard.lock();
    return true;
  }

  List<Job> jobs_;
  Atomic<std::size_t> size_{0};
  /// The thread that parked last is in front, and is picked first. So under a light load the other threads stay parked
  /// until they end.
  List<JobWaiter> parked_;
  std::size_t searching_ = 0;
  unsigned spins_to_skip_ = 0;
  unsigned skipped_spins_ = 0;
  bool is_closed_ = false;
};

}  // namespace rouse::detail
