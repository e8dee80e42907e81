// The monitor's switch alone. Two cores are unparked, get stuck on work that only the monitor can take over, and park
// again. If the switch stays off, they deadlock. The `parking` model has the whole monitor.
#include "scheduler/monitor_switch.hpp"

#include <array>
#include <chrono>
#include <utility>

#include "model.hpp"
#include "scheduler/idle.hpp"

namespace {

using namespace rouse::detail;
using namespace rouse::model;

class StuckCores final : public Model {
 public:
  StuckCores() {
    for (unsigned core = 0; core < cores; ++core) idle_.begin_park(core, false, false);
  }

  void thread(unsigned index) override {
    if (index < cores) work(index);
    if (index == cores) monitor();
  }

 private:
  static constexpr unsigned cores = 2;

  void work(unsigned core) {
    for (int round = 0; round < 2; ++round) {
      for (unsigned pauses = choose(12); pauses > 0; --pauses) spin(1);
      // The two counts enclose the calls of `Idle`, so while they are equal every core is really parked.
      ++unparks_;
      idle_.cancel_park(core);
      is_stuck_[core] = true;
      switch_.turn_on();
      taken_over_[core].park();
      idle_.begin_park(core, true, false);
      ++parks_;
      if (maybe()) switch_.request_hurry();
    }
    if (++cores_done_ == cores) switch_.stop();
  }

  void monitor() {
    for (int idle_since = -1;;) {
      switch_.wait_until_on([&] { return idle_.all_parked(); });
      if (maybe()) switch_.take_hurry_request();
      switch_.sleep(std::chrono::milliseconds(1), maybe());
      if (switch_.is_stopped()) return;
      check(idle_since != unparks_, "the monitor does not check twice while all cores are parked");
      idle_since = unparks_ == parks_ ? unparks_ : -1;
      for (unsigned core = 0; core < cores; ++core) {
        if (std::exchange(is_stuck_[core], false)) taken_over_[core].unpark();
      }
    }
  }

  MonitorSwitch switch_;
  Idle idle_{cores};
  std::array<Parker, cores> taken_over_;

  std::array<bool, cores> is_stuck_{};
  int unparks_ = 0;
  int parks_ = 0;
  unsigned cores_done_ = 0;
};

}  // namespace

int main() { return holds<StuckCores>("monitor switch", 100'000) ? 0 : 1; }
