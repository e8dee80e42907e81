#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <random>
#include <span>
#include <string>
#include <string_view>

#include <rouse/rouse.hpp>

namespace stress {

using namespace std::chrono_literals;

/// Records `claim` as the expectation that failed, and ends the process. Any thread may call it.
[[noreturn]] void fail(std::string_view claim);

[[noreturn]] void fail_for_unhandled(const rouse::UnhandledException& unhandled);

inline void require(bool holds, std::string_view claim) {
  if (!holds) fail(claim);
}

/// A random generator. A copy repeats the same numbers, so give each task its own generator from `fork`.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(static_cast<std::uint32_t>(std::mt19937_64(seed)())) {}

  int below(int bound) { return static_cast<int>(engine_() % static_cast<unsigned>(bound)); }
  bool one_in(int count) { return below(count) == 0; }
  std::chrono::microseconds up_to(std::chrono::microseconds longest) {
    return std::chrono::microseconds(below(static_cast<int>(longest.count())));
  }
  /// A time limit that is usually never reached, and otherwise shorter than `longest`.
  rouse::Duration patience(std::chrono::microseconds longest) { return one_in(3) ? up_to(longest) : 1h; }
  /// Fewer than `bound` letters.
  std::string text(int bound);
  Random fork() {
    Random other = *this;
    other.engine_.seed(engine_() ^ 0x5bd1e995U);
    return other;
  }

 private:
  std::minstd_rand engine_;
};

/// Counts objects, to show that each is destroyed once. The counter is relaxed and pairs with nothing, so that counting
/// adds no ordering that could hide a race.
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
  long count() const { return alive_.load(std::memory_order_relaxed); }
  bool is_empty() const { return count() == 0; }

 private:
  std::atomic<long> alive_ = 0;
};

/// The arguments of a scenario. Each scenario runs on a plain thread of its own, and shares the runtime with the
/// others.
struct ScenarioArgs {
  rouse::Runtime& runtime;
  Tally& tally;  ///< Must count no live object once the runtime has no task left.
  Random random;
};

struct Scenario {
  const char* name;
  const char* checks;
  void (*run)(ScenarioArgs args);
};

std::span<const Scenario> all_scenarios();

/// Yields, sleeps for a moment or goes straight on.
rouse::Task<> random_pause(Random& random);
/// Busy-waits, so that this thread keeps its CPU.
void spin_for(std::chrono::microseconds length);

/// Spawns `make(index, random)` `count` times, and waits for all the tasks.
template <class Make>
void run_tasks(ScenarioArgs& args, int count, Make make) {
  std::vector<rouse::JoinHandle<>> tasks(count);
  for (int index = 0; index < count; ++index) tasks[index] = args.runtime.spawn(make(index, args.random.fork()));
  rouse::block_on(rouse::join_all(std::move(tasks)));
}

// diagnosis.cpp
void simulated_cluster(ScenarioArgs args);
void wait_cycles(ScenarioArgs args);
// fairness.cpp
void groups(ScenarioArgs args);
void due_yields(ScenarioArgs args);
void long_polls(ScenarioArgs args);
void pinned_workers(ScenarioArgs args);
// foreign.cpp
void foreign_work(ScenarioArgs args);
void foreign_waiters(ScenarioArgs args);
// in_place.cpp
void blocking_in_place(ScenarioArgs args);
void shutdown_while_blocked(ScenarioArgs args);
void undrained_futures(ScenarioArgs args);
// messages.cpp
void reservations(ScenarioArgs args);
void broadcasts(ScenarioArgs args);
void split_permits(ScenarioArgs args);
void cancel_handles(ScenarioArgs args);
void stream_chains(ScenarioArgs args);
// network.cpp
void framing(ScenarioArgs args);
void datagrams(ScenarioArgs args);
void handovers(ScenarioArgs args);
// overload.cpp
void deadlines(ScenarioArgs args);
void rate_limits(ScenarioArgs args);
void pools(ScenarioArgs args);
void task_limit(ScenarioArgs args);
// scheduling.cpp
void spawn_and_cancel(ScenarioArgs args);
void outside_wakes(ScenarioArgs args);
void timers(ScenarioArgs args);
void blocked_workers(ScenarioArgs args);
void shutdown_under_load(ScenarioArgs args);
void observers(ScenarioArgs args);
// settings.cpp
void local_runtime(ScenarioArgs args);
// sharing.cpp
void channels(ScenarioArgs args);
void locks(ScenarioArgs args);
void conditions(ScenarioArgs args);
void sockets(ScenarioArgs args);
// structure.cpp
void scopes(ScenarioArgs args);
void forks(ScenarioArgs args);
void fibers(ScenarioArgs args);
// system.cpp
void files(ScenarioArgs args);
void processes(ScenarioArgs args);
void standard_streams(ScenarioArgs args);
// with_asio.cpp, with_curl.cpp and with_tls.cpp, which are built only with those libraries
void asio(ScenarioArgs args);
void beast(ScenarioArgs args);
void curl(ScenarioArgs args);
void tls(ScenarioArgs args);

/// The first WebSocket opens descriptors for Asio's timers, which stay open for the life of the process.
void make_a_websocket();

}  // namespace stress
