// A parallel merge sort.
//
// `parallel` runs its futures one after the other on this worker, unless an idle worker steals some. Each of those
// futures is called a fork. A fork that is not stolen costs little more than a call, so the code forks freely and the
// runtime decides how far the work spreads.
#include <algorithm>
#include <cstddef>
#include <iostream>
#include <random>
#include <span>
#include <vector>

#include <rouse/rouse.hpp>

#include "expect.hpp"

namespace {

/// Up to this size a sequential algorithm does the work. The size is small enough that other tasks do not wait long for
/// the worker.
constexpr std::size_t grain = 2048;

// The spans point into the caller's vectors. That is safe, because `parallel` ends only when all its forks have ended,
// even if a fork throws or the sort is cancelled.
rouse::Task<> merge(std::span<const int> left, std::span<const int> right, std::span<int> out) {
  if (out.size() <= grain) {
    std::ranges::merge(left, right, out.begin());
    co_return;
  }
  // Cut the longer run in half, and the shorter run at the same value. That leaves two merges that share nothing.
  if (left.size() < right.size()) std::swap(left, right);
  const std::size_t i = left.size() / 2;
  const auto j = static_cast<std::size_t>(std::ranges::lower_bound(right, left[i]) - right.begin());
  co_await rouse::parallel(merge(left.first(i), right.first(j), out.first(i + j)),
                           merge(left.subspan(i), right.subspan(j), out.subspan(i + j)));
}

/// Sorts `items`. `spare` starts as a copy of `items`, and the two spans swap roles at each level.
rouse::Task<> sort_into(std::span<int> items, std::span<int> spare) {
  if (items.size() <= grain) {
    std::ranges::sort(items);
    co_return;
  }
  const std::size_t half = items.size() / 2;
  co_await rouse::parallel(sort_into(spare.first(half), items.first(half)),
                           sort_into(spare.subspan(half), items.subspan(half)));
  co_await merge(spare.first(half), spare.subspan(half), items);
}

rouse::Task<> merge_sort(std::span<int> items) {
  std::vector<int> spare(items.begin(), items.end());
  co_await sort_into(items, spare);
}

}  // namespace

int main() {
  std::vector<int> input(100'000);
  std::ranges::generate(input, [random = std::minstd_rand(std::random_device()())]() mutable {
    return static_cast<int>(random() % 50'000);
  });
  std::vector<int> sorted = input;
  std::ranges::sort(sorted);

  for (const std::size_t workers : {1, 4}) {
    rouse::Runtime runtime({.workers = workers});
    std::vector<int> items = input;
    runtime.block_on(merge_sort(items));
    std::cout << "On " << workers << " worker(s), " << runtime.metrics().tasks_spawned - 1 << " forks became tasks\n";
    expect(items == sorted, "the result is that of std::sort");
  }

  std::cout << "Without a runtime the same code runs on this thread\n";
  rouse::block_on(merge_sort(input));
  expect(input == sorted, "the result is the same");
}
