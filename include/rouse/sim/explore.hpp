#pragma once

#include <concepts>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <source_location>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include <rouse/core/result.hpp>
#include <rouse/coro/task.hpp>
#include <rouse/detail/sim/explore.hpp>
#include <rouse/sim/simulate.hpp>
#include <rouse/sim/timeline.hpp>

namespace rouse {

/// The options of `explore`.
struct ExploreOptions {
  std::uint64_t seeds = 1000;
  std::uint64_t first_seed = 1;
  /// Runs each seed again for each wait of the future `under_test`, and cancels that future at the wait: in one run as
  /// the future begins to wait, and in another when the future has been woken. If the test has no `under_test`, the
  /// whole test is cancelled.
  bool cancel_at_each_wait = false;
  SimOptions simulation = {};
  /// `explore` calls this function after each run, for a test framework whose checks do not throw.
  std::function<bool()> has_failed = {};
  /// Prints each seed on stderr before its run, for a failure that ends the process.
  bool print_seeds = false;
  /// Makes each run twice, and fails the seed at the first step at which the two differ. That finds a real clock, an
  /// unseeded random number, or state that outlives a run. The check keeps 32 bytes for each step of each run.
  bool check_determinism = false;
};

/// What `explore` has tried, when it found no failure.
struct Explored {
  std::uint64_t seeds = 0;
  std::uint64_t runs = 0;
  std::uint64_t steps = 0;
};

/// Thrown for the first seed that failed. `what()` says why the seed failed, shows the end of the timeline, and ends
/// with `replay_command()`.
class SeedFailed final : public std::runtime_error {
 public:
  /// Not for users.
  SeedFailed(const std::string& text, std::uint64_t seed, std::exception_ptr cause, Timeline timeline = {});

  /// The seed that failed.
  std::uint64_t seed() const noexcept { return seed_; }
  /// The exception that the run threw. It is null if only `has_failed` or `check_determinism` found a failure.
  std::exception_ptr cause() const noexcept { return cause_; }
  /// A command for any POSIX shell, which runs this process's own command line with `ROUSE_SEED`.
  std::string replay_command() const;
  /// What happened in the run that failed.
  const Timeline& timeline() const noexcept { return *timeline_; }

 private:
  std::uint64_t seed_;
  std::exception_ptr cause_;
  std::shared_ptr<const Timeline> timeline_;
};

/// Marks the future that `cancel_at_each_wait` cancels. `under_test` is a future that gives the result of `work` in a
/// `std::optional`, which is empty if `work` was cancelled. Without `cancel_at_each_wait` it only awaits `work`.
///
/// Errors: those of `work`.
///
/// Cancel safety: that of `work`.
///
/// Needs draining: only if a future that it holds does.
template <Work W>
auto under_test(W&& work) {
  return detail::UnderTest<detail::OwnedFutureOf<W>, detail::is_miscompiled_work<W>>(nullptr, std::forward<W>(work));
}

/// Simulates `test()` with seed after seed. If the environment has `ROUSE_SEED`, only that seed is run. With
/// `ROUSE_TIMELINE=PATH`, a failure writes its timeline to `PATH.txt` and `PATH.json`.
///
/// Errors: throws `SeedFailed` for the first seed whose run throws, gets stuck or gives a failed `Result`. Throws
/// `std::invalid_argument` for senseless options, and if `ROUSE_SEED` is no number. An exception that is not a
/// `std::exception`, such as a test framework's own, passes through unchanged, and the report is printed on stderr.
template <class Test>
  requires Future<std::invoke_result_t<Test&>>
Explored explore(Test&& test, const ExploreOptions& options = {},
                 std::source_location place = std::source_location::current()) {
  return detail::explore([&] { return detail::run_test(test); }, options, place);
}

}  // namespace rouse
