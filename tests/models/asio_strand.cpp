// The strand of an `AsioStream`, with futures that drive it and leave, an outside thread that posts and wakes, and the
// strand's own task. A job that nobody runs shows as a deadlock, two jobs at once as a data race, and a miscounted
// handle as a leak or a use after free.
#include <rouse/detail/asio/strand.hpp>

#include <memory>
#include <utility>

#include "model.hpp"
#include "runtime.hpp"

// NOLINTBEGIN(bugprone-suspicious-include): built here with the model's atomics
#include "task/spawn.cpp"
// NOLINTEND(bugprone-suspicious-include)

namespace rouse::model {
namespace {

using detail::Strand;

class Drivers final : public Model {
 public:
  void thread(unsigned index) override {
    if (index < cores) run_worker(runtime_.core(index));
    if (index == cores) outside_thread();
  }

  void verify() override { check(jobs_run_ == job_count, "each job runs once"); }

 private:
  static constexpr unsigned cores = 2;
  static constexpr unsigned job_count = 3;

  /// Stands for a read, which waits until the outside thread has sent data. Like a handler, it holds a handle.
  struct Read final : detail::StrandJob {
    Read(Drivers& owner, Strand::Handle handle) : model(owner), strand(std::move(handle)) {}
    bool poll(Context&, bool) override {
      if (!model.has_data_.load()) return false;
      model.end_job(strand);
      return true;
    }

    Drivers& model;
    Strand::Handle strand;
  };

  void end_job(const Strand::Handle& strand) {
    const Strand::Handle copy = strand;  // NOLINT(performance-unnecessary-copy-initialization): the count is under test
    jobs_run_ = jobs_run_ + 1;
    if (jobs_run_ == job_count) all_done_.unpark();
  }

  std::unique_ptr<detail::StrandJob> handler(const Strand::Handle& strand) {
    return detail::make_job([this, strand] { end_job(strand); });
  }

  /// Spawns a task that brings a job, drives the strand for a poll or two, and leaves whether or not the job has ended.
  void spawn_driver(const Strand::Handle& strand, std::unique_ptr<detail::StrandJob> job) {
    runtime_.spawn_future(
        poll_fn([strand, job = std::move(job), driver = Strand::Driver()](Context& cx) mutable -> Poll<void> {
          const bool stays = job != nullptr && maybe();
          strand->drive(driver, cx, std::move(job));
          if (stays) return cx.waker().wake_by_ref(), pending;
          strand->leave(driver);
          return ready;
        }));
  }

  void outside_thread() {
    Strand::Handle strand;
    runtime_.spawn([&] {
      strand = Strand::make();
      is_made_.unpark();
    });
    is_made_.park();
    spawn_driver(strand, std::make_unique<Read>(*this, strand));
    spawn_driver(strand, handler(strand));
    dawdle(40);
    strand->post(handler(strand));
    const Waker socket = strand->waker();
    if (maybe()) strand = {};
    dawdle(40);
    has_data_.store(true);
    socket.wake_by_ref();
    all_done_.park();
    while (runtime_.sum_over_cores(&detail::CoreStatistics::finished) < runtime_.tasks_spawned()) detail::back_off(9);
    runtime_.stop_threads();
  }

  Runtime runtime_{cores};
  detail::Atomic<bool> has_data_{false};
  detail::Plain<unsigned> jobs_run_{0};
  detail::Parker is_made_;
  detail::Parker all_done_;
};

}  // namespace
}  // namespace rouse::model

int main() { return rouse::model::holds<rouse::model::Drivers>("drivers", 20'000) ? 0 : 1; }
