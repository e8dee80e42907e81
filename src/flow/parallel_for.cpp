#include <rouse/flow/parallel_for.hpp>

#include <rouse/detail/task/scheduler.hpp>
#include <rouse/detail/thread/thread_context.hpp>
#include <rouse/time/clock.hpp>

namespace rouse::detail {
namespace {

using namespace std::chrono_literals;

/// The range is cut into this many pieces for each worker before anything runs, in case single calls are very slow.
constexpr std::uint64_t pieces_per_worker = 8;
/// A piece that has run for this long forks the rest of its range. A fork then costs well under 1% of the work.
constexpr auto time_between_forks = 50us;

/// Runs the loop from `first` up to `last`, and splits at once a range of more than `largest` calls. `stride` calls are
/// made between two readings of the clock, and the stride doubles while the calls are quick.
Task<> run_piece(const Loop& loop, std::uint64_t first, std::uint64_t last, std::uint64_t largest,
                 std::uint64_t stride) {
  if (last - first <= largest) {
    const Clock::time_point until = Clock::now() + time_between_forks;
    for (;; stride *= 2) {
      const std::uint64_t end = first + std::min(stride, last - first);
      loop.run(std::exchange(first, end), end);
      if (first == last) co_return;
      if (Clock::now() >= until) break;
    }
    stride = std::max<std::uint64_t>(stride / 4, 1);
  }
  const std::uint64_t middle = first + (last - first) / 2;
  // The second half starts again with a stride of 1, because its calls may cost much more than the calls measured here.
  co_await parallel(run_piece(loop, first, middle, largest, stride), run_piece(loop, middle, last, largest, 1));
}

}  // namespace

Task<> run_in_parallel(const Loop& loop, std::uint64_t count) {
  const Scheduler* scheduler = thread_context().services.scheduler;
  const std::uint64_t pieces = pieces_per_worker * (scheduler ? scheduler->parallelism() : 1);
  return run_piece(loop, 0, count, std::max<std::uint64_t>(count / pieces, 1), 1);
}

}  // namespace rouse::detail
