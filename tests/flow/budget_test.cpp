// The budget only delays a future. In any nesting of combinators, the budget never starves a future and never changes
// an outcome.
#include <cstdint>
#include <functional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include <rouse/detail/thread/thread_context.hpp>

#include "flow/steps.hpp"

namespace rouse::test {
namespace {

/// Returns a future that spends one unit of the budget, and is ready whenever there is budget left.
auto ready_step() {
  return poll_fn([](Context& cx) { return cx.spend_budget() ? Poll<>(ready) : pending; });
}

Task<> ready_steps(int count) {
  for (int i = 0; i < count; ++i) co_await ready_step();
}

std::vector<Task<int>> vector_of(Task<int> a, Task<int> b) {
  std::vector<Task<int>> both;
  both.push_back(std::move(a));
  both.push_back(std::move(b));
  return both;
}

Task<int> on_fiber(Task<int> task) {
  co_return co_await fiber([&] { return wait(task); });
}

/// A random tree whose leaves all run at once. No leaf ends until all leaves have made some progress: first while the
/// tree is polled, and then in their clean-up while the tree is drained.
class ProgressTree {
 public:
  ProgressTree(std::uint32_t seed, bool has_runtime) : random_(seed), has_runtime_(has_runtime) {}

  Task<> run() {
    co_await race_biased(node(4), until_all_have_progressed());
    CHECK_FALSE(has_starved_);
    CHECK(behind_.alive() == 0);
    CHECK(behind_in_drain_.alive() == 0);
    CHECK(frames_.alive() == 0);
  }

 private:
  /// This limit is far more steps than a tree needs, because the simulator may hold a task back for a few thousand
  /// polls.
  static constexpr int most_steps = 2'000'000;

  /// Gives up the token `own` after some steps. A busy leaf then goes on until every leaf has given up its token.
  Task<> advance(bool is_busy, const Census& all, Census::Token own) {
    if (is_busy) {
      co_await ready_steps(2 * detail::poll_budget);
    } else {
      for (int i = 0; i < 3; ++i) co_await join(yield_now(), ready_step());
    }
    own.reset();
    for (int steps = 0; is_busy && all.alive() > 0 && !has_starved_; ++steps) {
      has_starved_ = steps == most_steps;
      co_await ready_step();
    }
  }

  Task<int> leaf(bool is_busy, Census::Token token, Census::Token) {
    co_await advance(is_busy, behind_, std::move(token));
    while (is_busy && !has_starved_) co_await ready_step();
    co_return co_await forever();
  }

  Task<int> until_all_have_progressed() {
    while (behind_.alive() > 0 && !has_starved_) co_await yield_now();
    co_return 0;
  }

  Task<int> node(int depth) {
    if (depth == 0 || random_() % 8 == 0) {
      Task<int> made = leaf(random_() % 2 == 0, behind_.token(), frames_.token());
      if (random_() % 2 == 0) return made;
      return as_task(finally(std::move(made), advance(random_() % 2 == 0, behind_in_drain_, behind_in_drain_.token())));
    }
    Task<int> a = node(depth - 1);
    Task<int> b = node(depth - 1);
    return combine(static_cast<unsigned>(random_() % (has_runtime_ ? 9 : 8)), std::move(a), std::move(b));
  }

  static Task<int> combine(unsigned kind, Task<int> a, Task<int> b) {
    std::vector<Task<int>> both;
    if (kind < 2) both = vector_of(std::exchange(a, {}), std::exchange(b, {}));
    switch (kind) {
      case 0:
        co_await join_all(std::move(both));
        break;
      case 1:
        co_await for_each_concurrent(both, 2, [](Task<int>& task) { return std::move(task); });
        break;
      case 2:
        co_await join(std::move(a), std::move(b));
        break;
      case 3:
        co_await race(std::move(a), std::move(b));
        break;
      case 4:
        co_await race_biased(std::move(a), std::move(b));
        break;
      case 5:
        co_await parallel(std::move(a), std::move(b));
        break;
      case 6:
        co_await join(timeout(Clock::duration::max(), std::move(a)), std::move(b));
        break;
      case 7:
        co_await join(on_fiber(std::move(a)), std::move(b));
        break;
      default:
        co_await scope([&](Scope& children) {
          children.spawn(std::move(a));
          return std::move(b);
        });
    }
    co_return 0;
  }

  std::mt19937 random_;
  bool has_runtime_;
  bool has_starved_ = false;
  Census behind_;
  Census behind_in_drain_;
  Census frames_;
};

TEST_CASE("in a random tree each branch makes progress beside busy ones, polled or drained, and nothing leaks") {
  Runtime runtime({.workers = 1});
  const std::uint32_t trees = under_asan || under_tsan ? 15 : 150;
  for (std::uint32_t seed = 1; seed <= trees; ++seed) {
    CAPTURE(seed);
    block_on(ProgressTree(seed, false).run());
    runtime.block_on(ProgressTree(seed, true).run());
    if (seed % 5 == 0) simulate(seed, ProgressTree(seed, true).run());
  }
}

/// A random tree whose result depends on which branch wins each race and which timeouts elapse.
Task<int> racing_tree(std::uint32_t seed, int depth, Census& frames, Census::Token) {
  std::mt19937 random(seed);
  const int number = static_cast<int>(random() % 1000);
  if (depth == 0) {
    for (auto steps = random() % 4; steps > 0; --steps) {
      co_await ready_steps(static_cast<int>(random() % 3));
      if (random() % 3 == 0) co_await yield_now();
    }
    co_return number;
  }
  Task<int> a = racing_tree(static_cast<std::uint32_t>(random()), depth - 1, frames, frames.token());
  Task<int> b = racing_tree(static_cast<std::uint32_t>(random()), depth - 1, frames, frames.token());
  const auto mix = [](int first, int second) { return (31 * first + second) % 1'000'003; };
  switch (random() % 9) {
    case 0: {
      const auto [first, second] = co_await join(std::move(a), std::move(b));
      co_return mix(first, second);
    }
    case 1: {
      const std::vector<int> both = co_await join_all(vector_of(std::move(a), std::move(b)));
      co_return mix(both[0], both[1]);
    }
    case 2: {
      const int first = co_await a;
      co_return mix(first, co_await b);
    }
    case 3: {
      const Result<int> in_time = co_await timeout(0s, std::move(a));
      co_return in_time.value_or(number);
    }
    case 4:
      co_return co_await finally(std::move(a), std::move(b));
    case 6:
      co_return *co_await timeout(1h, std::move(a));
    case 5:
      co_return co_await race_biased(on_fiber(std::move(a)), std::move(b));
    default:
      co_return co_await race_biased(std::move(a), std::move(b));
  }
}

TEST_CASE("a random tree has the same outcome with any budget left, in a simulation, and with no budget at all") {
  std::set<int> outcomes;
  Runtime runtime({.workers = 1});
  const std::uint32_t trees = under_asan || under_tsan ? 60 : 600;
  for (std::uint32_t seed = 1; seed <= trees; ++seed) {
    CAPTURE(seed);
    Census frames;
    const auto after_spending = [&](int spent) -> Task<int> {
      co_await ready_steps(spent);
      co_return co_await racing_tree(seed, 4, frames, frames.token());
    };
    Poller without_budget;
    Task<int> reference = after_spending(0);
    Poll<int> answer = pending;
    while (answer.is_pending()) answer = without_budget.poll(reference);
    const int expected = answer.take();
    outcomes.insert(expected);

    for (const int left : {0, 1, 2, 3, 5, 8, 13, detail::poll_budget}) {
      CAPTURE(left);
      CHECK(block_on(after_spending(detail::poll_budget - left)) == expected);
      CHECK(simulate(seed + left, after_spending(left % 4)) == expected);
    }
    CHECK(runtime.block_on(after_spending(detail::poll_budget)) == expected);
    CHECK(frames.alive() == 0);
  }
  CHECK(outcomes.size() > trees / 2);
}

TEST_CASE("a timeout whose deadline has passed gives every message that is queued, and its loop still yields") {
  auto ends = unbounded_channel<int>();
  constexpr int messages = 4 * detail::poll_budget;
  for (int i = 0; i < messages; ++i) ends.first.try_send(i).value();
  const auto receive_all = [&]() -> Task<int> {
    for (int count = 0;; ++count) {
      const auto message = co_await timeout(0s, ends.second.recv());
      if (!message) co_return count;
    }
  };
  int polls = 0;
  Task<int> task = receive_all();
  CHECK(block_on(poll_fn([&](Context& cx) { return ++polls, task.poll(cx); })) == messages);
  CHECK(polls == 5);
}

/// Starts a time slice of `parallel`, and runs past the end of the slice.
Task<> overrun_slice() {
  co_await parallel(value(1), value(2));
  for (const auto end = Clock::now() + 1ms; Clock::now() < end;) {
  }
}

TEST_CASE("a parallel is neither starved nor timed out because another parallel has used up the poll's slice") {
  Runtime runtime({.workers = 1});
  for (const bool is_inside_fork : {false, true}) {
    bool has_finished = false;
    int rounds = 0;
    const auto busy = [&]() -> Task<> {
      for (; !has_finished && rounds < 100; ++rounds) {
        co_await overrun_slice();
        co_await yield_now();
      }
    };
    const auto small = [&]() -> Task<> {
      co_await parallel(value(1), value(2));
      has_finished = true;
    };
    is_inside_fork ? static_cast<void>(runtime.block_on(parallel(join(busy(), small()))))
                   : static_cast<void>(runtime.block_on(join(busy(), small())));
    CHECK(rounds < 10);
  }
  CHECK(runtime.block_on([]() -> Task<bool> {
    co_await overrun_slice();
    const auto in_time = co_await timeout(0s, parallel(value(1), value(2)));
    co_return in_time.has_value();
  }));
}

TEST_CASE("a row of computations, each in a combinator, still ends its poll when the slice is over") {
  const auto row = []() -> Task<> {
    for (int i = 0; i < 10; ++i) co_await join(overrun_slice());
  };
  Task<> task = row();
  int polls = 0;
  Runtime({.workers = 1}).block_on(poll_fn([&](Context& cx) { return ++polls, task.poll(cx); }));
  CHECK(polls >= 5);
}

TEST_CASE("a combinator of many waiting branches stops waking itself, although they outnumber one budget") {
  Event never;
  const std::function<Task<>(int)> tree = [&](int depth) -> Task<> {
    if (depth == 0) co_return co_await never.wait();
    co_await join(tree(depth - 1), tree(depth - 1));
  };
  const Poller poller;
  detail::ThreadContext executor{.poll = {.budget = detail::poll_budget}};
  Context cx(poller.waker(), &executor.poll);
  Task<> task = tree(10);
  CHECK(task.poll(cx).is_pending());
  CHECK(poller.wakes() == 0);
}

TEST_CASE("a user's combinator gives its branches their turns with BranchBudget, and a timeout works without it") {
  for (const bool has_own_budgets : {true, false}) {
    Task<> busy = ready_steps(1'000'000);
    auto small = timeout(0s, ready_steps(10));
    int polls = 0;
    block_on(poll_fn([&](Context& cx) -> Poll<> {
      ++polls;
      const auto is_ready = [&](auto& branch) {
        std::optional<BranchBudget> budget;
        if (has_own_budgets) budget.emplace(cx);
        return branch.poll(cx).is_ready();
      };
      return is_ready(busy) || is_ready(small) ? Poll<>(ready) : pending;
    }));
    CHECK(polls == (has_own_budgets ? 1 : 2));
  }
}

TEST_CASE("a simulation still runs other tasks between two ready awaits inside a combinator") {
  const std::vector<std::function<Task<int>(Task<int>)>> wrappers{
      [](Task<int> task) { return as_task(race_biased(std::move(task), forever())); },
      [](Task<int> task) -> Task<int> { co_return std::get<0>(co_await join(std::move(task), value(0))); },
      [](Task<int> task) -> Task<int> { co_return (co_await join_all(vector_of(std::move(task), value(0))))[0]; },
      [](Task<int> task) -> Task<int> { co_return *co_await timeout(1h, std::move(task)); },
      [](Task<int> task) -> Task<int> { co_return *co_await race(timeout(1h, race(std::move(task), forever()))); }};
  for (const auto& wrap : wrappers) {
    const auto lost_update = [&]() -> Task<bool> {
      int count = 0;
      const auto increment = [&]() -> Task<int> {
        const int seen = count;
        co_await ready_steps(2);
        co_return count = seen + 1;
      };
      co_await join(spawn(wrap(increment())), spawn(wrap(increment())));
      co_return count == 1;
    };
    int found = 0;
    for (std::uint64_t seed = 0; seed < 100; ++seed) found += simulate(seed, lost_update) ? 1 : 0;
    CHECK(found > 0);
  }
}

}  // namespace
}  // namespace rouse::test
