// Two workers that sleep, wake and get stuck on a task that only the watch can rescue. If it stays off, they deadlock.
#include "scheduler/monitor_switch.hpp"

#include <array>
#include <chrono>
#include <utility>

#include "model.hpp"

namespace {

using namespace rouse::detail;
using namespace rouse::model;

class StuckWorkers final : public Model {
 public:
  void thread(unsigned index) override {
    if (index < workers) work(index);
    if (index == workers) watch();
  }

 private:
  static constexpr unsigned workers = 2;

  void work(unsigned worker) {
    for (int round = 0; round < 2; ++round) {
      for (unsigned nap = choose(12); nap > 0; --nap) spin(1);
      awake_.fetch_add(1);
      ++wakes_;
      stranded_[worker] = true;
      switch_.turn_on();
      rescued_[worker].park();
      awake_.fetch_sub(1);
      ++sleeps_;
    }
    if (++workers_done_ == workers) switch_.stop();
  }

  void watch() {
    const auto all_asleep = [this] { return awake_.load() == 0; };
    const auto next_tick = [] { return now() + std::chrono::milliseconds(1); };
    for (int idle_since = -1; switch_.wait(all_asleep, next_tick);) {
      check(idle_since != wakes_, "the watch does not tick twice while all workers sleep");
      idle_since = wakes_ == sleeps_ ? wakes_ : -1;
      for (unsigned worker = 0; worker < workers; ++worker) {
        if (std::exchange(stranded_[worker], false)) rescued_[worker].unpark();
      }
    }
  }

  WatchSwitch switch_;
  Atomic<unsigned> awake_{0};
  std::array<Parker, workers> rescued_;

  std::array<bool, workers> stranded_{};
  int wakes_ = 0;
  int sleeps_ = 0;
  unsigned workers_done_ = 0;
};

}  // namespace

int main() { return holds<StuckWorkers>("watch switch", 100'000) ? 0 : 1; }
