#include <algorithm>
#include <array>
#include <stdexcept>

#include "scenario.hpp"

namespace stress {
namespace {

using rouse::Task;

struct Planted {
  int number;
};

/// At most one task of each tree throws, so its exception must come out at the root.
struct Tree {
  std::atomic<int> until_throw;
  std::atomic<bool> has_thrown = false;
};

Task<> grow(Tree& tree, int depth, Tally::Token, Random random) {
  co_await random_pause(random);
  if (tree.until_throw.fetch_sub(1, std::memory_order_relaxed) == 1) {
    tree.has_thrown = true;
    throw Planted{depth};
  }
  if (depth == 0) co_return;
  // `children` is destroyed with this frame, so a child that outlived the scope would be a use after free too.
  Tally children;
  const auto body = [&](rouse::Scope& scope) -> Task<> {
    for (int i = random.below(5); i > 0; --i) scope.spawn(grow(tree, depth - 1, children.token(), random.fork()));
    co_await random_pause(random);
    if (random.one_in(8)) scope.cancel();
  };
  const auto check = [&]() -> Task<> { co_return require(children.is_empty(), "no child outlives its scope"); };
  co_await rouse::finally(rouse::scope(body), check);
}

Task<int> count_leaves(int leaves, Tally& tally, Random random) {
  const Tally::Token token = tally.token();
  if (random.one_in(100)) co_await random_pause(random);
  if (leaves == 1) co_return 1;
  const int left = 1 + random.below(leaves - 1);
  const Random other = random.fork();
  const auto [a, b] =
      co_await rouse::parallel(count_leaves(left, tally, other), count_leaves(leaves - left, tally, random));
  co_return a + b;
}

void descend(int depth, int number, Tally& tally, Random& random) {
  const Tally::Token token = tally.token();
  std::array<volatile int, 32> marks;
  std::ranges::fill(marks, number);
  try {
    depth == 0 ? throw Planted{number} : descend(depth - 1, number, tally, random);
  } catch (const Planted&) {
    rouse::wait(random_pause(random));
    require(std::ranges::count(marks, number) == std::ssize(marks), "a fiber's stack is its own");
    throw;
  }
}

}  // namespace

void scopes(ScenarioArgs args) {
  run_tasks(args, 8, [&](int, Random random) -> Task<> {
    Tree tree{random.below(200)};
    const rouse::Duration patience = random.one_in(2) ? random.up_to(2ms) : 1h;
    bool was_caught = false;
    try {
      static_cast<void>(co_await rouse::timeout(patience, grow(tree, 5, args.tally.token(), random.fork())));
    } catch (const Planted&) {
      was_caught = true;
    }
    require(was_caught == tree.has_thrown, "no exception vanishes");
  });
}

void forks(ScenarioArgs args) {
  run_tasks(args, 3, [](int, Random random) -> Task<> {
    Tally tally;
    const int leaves = 1 + random.below(5000);
    const rouse::Duration patience = random.one_in(2) ? random.up_to(1ms) : 1h;
    const auto counted = co_await rouse::timeout(patience, count_leaves(leaves, tally, random.fork()));
    require(counted.value_or(leaves) == leaves, "each fork runs once");
    require(tally.is_empty(), "no fork outlives its parent");

    std::vector<int> calls(random.below(20'000));
    co_await rouse::parallel_for(0, calls.size(), [&](std::size_t i) { ++calls[i]; });
    require(std::ranges::count(calls, 1) == std::ssize(calls), "parallel_for makes each call once");
  });
}

void fibers(ScenarioArgs args) {
  run_tasks(args, 1 + args.random.below(40), [&](int number, Random random) -> Task<> {
    const rouse::Duration patience = random.one_in(2) ? random.up_to(500us) : 1h;
    const auto body = [&] { descend(random.below(10), number, args.tally, random); };
    try {
      const rouse::Result<void> ended = co_await rouse::timeout(patience, rouse::fiber(body));
      require(!ended, "a fiber's exception comes out");
    } catch (const Planted& planted) {
      require(planted.number == number, "each fiber rethrows its own exception");
    }
  });
}

}  // namespace stress
