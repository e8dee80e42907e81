// Models the timer thread's loop over two wheels, while two other threads arm timers. Distant timers never come due. So
// if the timer thread parks until a distant timer while a near timer is armed, the model deadlocks.
#include "time/timer_parker.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <mutex>

#include <rouse/detail/core/spin_lock.hpp>

#include "model.hpp"

namespace {

using namespace rouse::detail;
using namespace rouse::model;

class TimersAndThread final : public Model {
 public:
  void thread(unsigned index) override {
    if (index < wheels_.size()) set_timers(wheels_[index]);
    if (index == wheels_.size()) fire_timers();
  }

 private:
  static constexpr std::int64_t distant = distant_future.time_since_epoch().count();
  static constexpr unsigned near_timers_per_wheel = 2;

  struct Wheel {
    SpinLock lock;
    Plain<std::int64_t> near{TimerParker::never};
    Plain<std::int64_t> far{TimerParker::never};
    Parker owner;
  };

  static std::int64_t time() { return now().time_since_epoch().count(); }

  void set_timers(Wheel& wheel) {
    if (maybe()) set(wheel, wheel.far, distant + choose(2));
    for (unsigned round = 0; round < near_timers_per_wheel; ++round) {
      set(wheel, wheel.near, time() + choose(3));
      wheel.owner.park();
    }
  }

  void set(Wheel& wheel, Plain<std::int64_t>& timer, std::int64_t deadline) {
    {
      const std::lock_guard guard(wheel.lock);
      timer = deadline;
    }
    parker_.unpark_by(deadline);
  }

  void fire_timers() {
    for (;;) {
      parker_.clear();
      std::int64_t earliest = TimerParker::never;
      for (Wheel& wheel : wheels_) earliest = std::min(earliest, fire(wheel));
      if (fired_ == near_timers_per_wheel * wheels_.size()) return;
      parker_.park(earliest);
    }
  }

  /// Returns the wheel's next deadline.
  std::int64_t fire(Wheel& wheel) {
    std::unique_lock guard(wheel.lock);
    const bool is_due = wheel.near <= time();
    if (is_due) wheel.near = TimerParker::never;
    const auto next = std::min<std::int64_t>(wheel.near, wheel.far);
    guard.unlock();
    if (is_due) {
      ++fired_;
      wheel.owner.unpark();
    }
    return next;
  }

  TimerParker parker_;
  std::array<Wheel, 2> wheels_;
  unsigned fired_ = 0;
};

}  // namespace

int main() { return holds<TimersAndThread>("timer_parker", 100'000) ? 0 : 1; }
