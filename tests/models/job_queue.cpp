// The blocking pool's threads and two callers. Each job waits until all jobs have started, so a job that is left in the
// queue beside a parked thread shows up as a deadlock.
#include "runtime/job_queue.hpp"

#include <array>
#include <memory>
#include <mutex>

#include <rouse/detail/core/spin_lock.hpp>

#include "model.hpp"

namespace {

using namespace rouse::detail;
using namespace rouse::model;

class JobsThatBlock final : public Model {
 public:
  JobsThatBlock() {
    for (unsigned i = 0; i < thread_count; ++i) queue_.add_searcher();
  }

  void thread(unsigned index) override {
    if (index < thread_count) {
      while (!serve(index == 0 && may_retire_)) {
      }
    } else {
      for (unsigned job = index - thread_count; job < thread_count; job += caller_count) push(jobs_[job]);
    }
  }

  void verify() override { check(started_ == thread_count && queue_.size() == 0, "each job starts once"); }

 private:
  static constexpr unsigned thread_count = 3;
  static constexpr unsigned caller_count = most_threads - thread_count;

  struct Job : ListLinks<Job> {
    Plain<bool> is_pushed;
    Parker may_end;
  };

  void push(Job& job) {
    for (unsigned steps = choose(40); steps > 0; --steps) spin(1);
    job.is_pushed = true;
    std::unique_lock guard(lock_);
    queue_.push(job);
    const auto unpark = queue_.pick_searcher(running_);
    guard.unlock();
    unpark.deliver();
  }

  /// Returns false if the thread has retired, in which case a new thread takes its place.
  bool serve(bool has_deadline) {
    const auto waiter = std::make_shared<JobWaiter>();
    const auto deadline = [&] { return has_deadline ? WakeTime(now()) : WakeTime(); };
    std::unique_lock guard(lock_);
    while (Job* job = queue_.search(*waiter, guard, deadline)) {
      const auto unpark = queue_.pick_searcher(++running_);
      const bool is_last = ++started_ == thread_count;
      guard.unlock();
      unpark.deliver();
      run(*job, is_last);
      guard.lock();
      if (--running_ == 0) queue_.close();
      queue_.add_searcher();
    }
    if (started_ == thread_count) return true;
    check(has_deadline, "a thread ends only at its deadline, or once the queue is closed");
    may_retire_ = choose(8) > 0;
    queue_.add_searcher();
    return false;
  }

  void run(Job& job, bool is_last) {
    check(job.is_pushed, "a job is whole when it starts");
    if (is_last) {
      for (Job& each : jobs_) each.may_end.unpark();
    }
    job.may_end.park();
  }

  SpinLock lock_;
  JobQueue<Job> queue_;
  std::array<Job, thread_count> jobs_;
  unsigned running_ = 0;
  unsigned started_ = 0;
  bool may_retire_ = maybe();
};

}  // namespace

int main() { return holds<JobsThatBlock>("job queue", 30'000) ? 0 : 1; }
