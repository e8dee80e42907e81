// The two primitives under every wait: the parker and the spin lock.
#include "core/parker.hpp"

#include <array>
#include <mutex>

#include <rouse/detail/core/spin_lock.hpp>

#include "model.hpp"

namespace {

using namespace rouse::detail;
using namespace rouse::model;

/// Two threads take turns, and unpark each other. One of them waits with deadlines.
class PingPong final : public Model {
 public:
  void thread(unsigned index) override {
    for (unsigned turn = index; index < 2 && turn < turns; turn += 2) {
      if (turn > 0) {
        while (!parkers_[index].park(index == 0 ? WakeTime() : now())) {
        }
      }
      check(turns_taken_ == turn, "park returns true only after an unpark");
      turns_taken_ = turn + 1;
      parkers_[1 - index].unpark();
    }
  }

 private:
  static constexpr unsigned turns = 5;
  std::array<Parker, 2> parkers_;
  Plain<unsigned> turns_taken_;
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

int main() { return holds<PingPong>("parker", 20'000) && holds<Contention>("spin lock", 10'000) ? 0 : 1; }
