// What a model is written with. Relacy runs its threads as fibers, on many schedules, and lets loads return stale
// values. A schedule fails on a false check, a data race, a deadlock, a livelock, a use after free or a leak.
//
// Only `Atomic` and `Plain` variables take part. Ordinary variables are always up to date and order nothing, so a model
// can keep its own records in them.
#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <memory>
#include <source_location>

namespace rouse::model {

inline constexpr unsigned most_threads = 5;

/// A model is made afresh for each schedule. The constructor runs before all threads, and `verify` after them.
class Model {
 public:
  virtual ~Model() = default;
  /// This is called once for each index below `most_threads`. Return at once from those that the model does not need.
  virtual void thread(unsigned index) = 0;
  virtual void verify() {}
};

void check(bool holds, const char* claim, std::source_location place = std::source_location::current());

/// The index that the calling thread was given.
unsigned thread_index();

/// A number below `limit` that differs between schedules.
unsigned choose(unsigned limit);
inline bool maybe() { return choose(2) == 1; }

/// The model's clock starts at zero, and moves only when a `futex_wait` times out, which may happen at any moment.
std::chrono::steady_clock::time_point now();
/// A wait for this deadline or a later one never times out, so oversleeping shows as a deadlock.
inline constexpr std::chrono::steady_clock::time_point distant_future{std::chrono::hours(1)};

bool explore(const char* name, std::uint64_t schedules, std::unique_ptr<Model> (*make)());

/// Tries `schedules` times `ROUSE_MODEL_EFFORT` schedules, the same ones in every run. Prints the first that fails.
template <std::derived_from<Model> M>
[[nodiscard]] bool holds(const char* name, std::uint64_t schedules) {
  return explore(name, schedules, []() -> std::unique_ptr<Model> { return std::make_unique<M>(); });
}

}  // namespace rouse::model
