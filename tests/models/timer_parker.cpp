// Models the timer thread's loop over two real shards, while two cores arm timers in them. A core may take its timers
// over, and then fire them, leave them again or get stuck. Distant timers never come due. So if the timer thread parks
// until a distant timer while a near timer is armed, the model deadlocks.
#include "time/timer_parker.hpp"

#include <algorithm>
#include <array>
#include <chrono>

#include <rouse/detail/core/waker_access.hpp>

#include "model.hpp"
#include "timers.hpp"

namespace {

using namespace rouse;
using namespace rouse::detail;
using namespace rouse::model;

class TimersAndThread final : public Model {
 public:
  void thread(unsigned index) override {
    if (index < cores_.size()) set_timers(cores_[index]);
    if (index == cores_.size()) fire_timers();
  }

 private:
  static constexpr unsigned near_timers_per_core = 2;

  struct Core final : Wakeable {
    explicit Core(TimerParker& timer_thread) : shard(timer_thread) {}

    void retain() noexcept override {}
    void release() noexcept override {}
    void wake_and_release() noexcept override { wake_by_ref(); }
    void wake_by_ref() noexcept override {
      check(time() >= near.deadline, "no timer fires early");
      wakes = wakes + 1;
      parker.unpark();
    }

    TimerShard shard;
    TimerEntry near;
    TimerEntry far;
    Plain<unsigned> wakes;
    Parker parker;
  };

  static Clock::time_point time() { return Clock::time_point(now().time_since_epoch()); }

  void set_timers(Core& core) {
    core.far.deadline = Clock::time_point(distant_future.time_since_epoch()) + std::chrono::seconds(choose(2));
    if (maybe()) core.shard.arm(core.far, Waker(&core), time());
    for (unsigned round = 1; round <= near_timers_per_core; ++round) {
      if (maybe()) core.shard.set_fired_by_core(true);
      core.near.deadline = time() + std::chrono::milliseconds(choose(3));
      core.shard.arm(core.near, Waker(&core), time());
      if (maybe() && core.shard.has_due(time())) core.shard.fire_for_core(time());
      const bool leaves = maybe();
      if (leaves) core.shard.set_fired_by_core(false);
      if (leaves && !core.near.fired) check_wake_time(core);
      core.parker.park();
      check(core.wakes == round, "each timer fires once");
    }
    if (++cores_done_ == cores_.size()) parker_.parker_.unpark();
  }

  /// A timer that its core has left must not wait for the grace, which the deadlock alone would not show.
  void check_wake_time(const Core& core) {
    const Clock::time_point wake_time{Clock::duration(parker_.wake_time_.load())};
    check(std::min(wake_time, parked_until_) <= core.near.deadline || core.near.fired,
          "the timer thread wakes in time");
  }

  void fire_timers() {
    for (;;) {
      parker_.clear();
      Clock::time_point earliest = Clock::time_point::max();
      for (Core& core : cores_) earliest = std::min(earliest, core.shard.fire_for_timer_thread(time()));
      if (cores_done_ == cores_.size()) return;
      parked_until_ = earliest;
      parker_.park(earliest.time_since_epoch().count());
      parked_until_ = {};
    }
  }

  TimerParker parker_;
  std::array<Core, 2> cores_{Core(parker_), Core(parker_)};
  Clock::time_point parked_until_;
  unsigned cores_done_ = 0;
};

}  // namespace

int main() { return holds<TimersAndThread>("timer_parker", 100'000) ? 0 : 1; }
