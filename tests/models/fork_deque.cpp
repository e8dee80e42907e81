// An owner that forks and takes back as a recursion does, and two thieves, on a deque so small that slots are reused.
#include <rouse/detail/task/fork_deque.hpp>

#include <array>
#include <cstddef>

#include "model.hpp"

namespace {

using namespace rouse::detail;
using namespace rouse::model;

constexpr std::size_t capacity = 4;

struct Fork {
  Plain<int> times_taken;
  bool was_pushed = false;
};

class ForkerAndThieves final : public Model {
 public:
  void thread(unsigned index) override {
    if (index == 0) {
      while (next_ < forks_.size()) fork_and_join();
    }
    if (index == 1 || index == 2) rob();
  }

  void verify() override {
    check(deque_.is_empty() && deque_.size_for_owner() == 0, "the deque ends empty");
    for (const Fork& fork : forks_) check(fork.times_taken == (fork.was_pushed ? 1 : 0), "each fork is taken once");
  }

 private:
  void fork_and_join() {
    Fork& fork = forks_[next_++];
    fork.times_taken = 0;  // a write that a thief must see
    if (deque_.size_for_owner() >= capacity) return;
    deque_.push(&fork);
    fork.was_pushed = true;
    while (next_ < forks_.size() && choose(3) != 0) fork_and_join();
    if (deque_.take_back()) take(fork);
  }

  void rob() {
    for (int attempt = 0; attempt < 4; ++attempt) {
      spin(1);
      if (Fork* fork = deque_.steal()) take(*fork);
    }
  }

  static void take(Fork& fork) { fork.times_taken = fork.times_taken + 1; }

  ForkDeque<Fork*, capacity> deque_;
  std::array<Fork, 2 * capacity> forks_;
  std::size_t next_ = 0;
};

}  // namespace

int main() { return holds<ForkerAndThieves>("fork deque", 100'000) ? 0 : 1; }
