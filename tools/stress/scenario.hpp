#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <random>
#include <span>
#include <string_view>

#include <rouse/rouse.hpp>

namespace stress {

using namespace std::chrono_literals;

/// Ends the process, from any thread.
[[noreturn]] void fail(std::string_view claim);

inline void require(bool holds, std::string_view claim) {
  if (!holds) fail(claim);
}

/// A copy goes on with the same numbers, so give each task one from `fork`.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(static_cast<std::uint32_t>(std::mt19937_64(seed)())) {}

  int below(int bound) { return static_cast<int>(engine_() % static_cast<unsigned>(bound)); }
  bool one_in(int count) { return below(count) == 0; }
  std::chrono::microseconds up_to(std::chrono::microseconds longest) {
    return std::chrono::microseconds(below(static_cast<int>(longest.count())));
  }
  Random fork() {
    Random other = *this;
    other.engine_.seed(engine_() ^ 0x5bd1e995U);
    return other;
  }

 private:
  std::minstd_rand engine_;
};

/// Counts objects, to show that each is destroyed once. Relaxed, so that counting orders nothing.
class Tally {
  struct Drop {
    void operator()(Tally* tally) const {
      require(tally->alive_.fetch_sub(1, std::memory_order_relaxed) > 0, "nothing is destroyed twice");
    }
  };

 public:
  using Token = std::unique_ptr<Tally, Drop>;

  Token token() {
    alive_.fetch_add(1, std::memory_order_relaxed);
    return Token(this);
  }
  bool is_empty() const { return alive_.load(std::memory_order_relaxed) == 0; }

 private:
  std::atomic<long> alive_ = 0;
};

/// What a scenario runs with, on a plain thread of its own. Other scenarios share the runtime.
struct Stage {
  rouse::Runtime& runtime;
  Tally& tally;  ///< It must be empty once the runtime has no task left.
  Random random;
};

struct Scenario {
  const char* name;
  const char* checks;
  void (*run)(Stage stage);
};

std::span<const Scenario> all_scenarios();

/// Yields, sleeps for a moment or goes straight on.
rouse::Task<> dawdle(Random& random);
/// Keeps this thread without a system call.
void spin_for(std::chrono::microseconds length);

/// Spawns `make(index, random)` that many times, and waits for them all.
template <class Make>
void run_tasks(Stage& stage, int count, Make make) {
  std::vector<rouse::JoinHandle<>> tasks(count);
  for (int index = 0; index < count; ++index) tasks[index] = stage.runtime.spawn(make(index, stage.random.fork()));
  rouse::block_on(rouse::join_all(std::move(tasks)));
}

// scheduling.cpp
void spawn_and_cancel(Stage stage);
void outside_wakes(Stage stage);
void timers(Stage stage);
void blocked_workers(Stage stage);
void shutdown_under_load(Stage stage);
void observers(Stage stage);
// sharing.cpp
void channels(Stage stage);
void locks(Stage stage);
void sockets(Stage stage);
// structure.cpp
void scopes(Stage stage);
void forks(Stage stage);
void fibers(Stage stage);

}  // namespace stress
