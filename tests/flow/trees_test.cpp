// Random trees of combinators, with throws and cancellations at random points.
#include <algorithm>
#include <cstdint>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "flow/steps.hpp"

namespace rouse::test {
namespace {

/// Records what happened in one tree.
struct EventLog {
  [[noreturn]] void raise() {
    const std::lock_guard guard(mutex);
    throw std::runtime_error(thrown.emplace_back(std::to_string(thrown.size())));
  }

  void receive(const std::exception& exception) {
    const std::lock_guard guard(mutex);
    received.emplace_back(exception.what());
  }

  std::mutex mutex;
  Strings thrown;
  Strings received;
  Census frames;
  std::atomic<int> unfinished_shields = 0;
  std::atomic<int> cleanups_owed = 0;
};

/// A node's local variable, which the node's children borrow.
struct ParentLocal {
  // CHECK_MESSAGE would race here: during unwinding, doctest saves the message in a list that has no lock.
  ~ParentLocal() { CHECK(children.alive() == 0); }
  Census children;
};

struct Plan {
  EventLog* log;
  std::uint32_t seed;
  int depth;
  bool may_hang;  ///< True if an ancestor is sure to cancel the node.
};

enum class Kind : unsigned char {
  value,
  yield,
  sleep,
  raise,
  hang,  // The kinds up to here are the leaves.
  sequence,
  join,
  join_all,
  for_each,
  race,
  parallel,
  parallel_for,
  scope,
  task_set,
  timeout,
  shield,
  finally,
  spawn,
  generator,
  rescue,
  count
};

Task<int> node(Plan plan, Census::Token frame, Census::Token in_parent);

Task<int> shielded(EventLog& log, Task<int> work) {
  ++log.unfinished_shields;
  try {
    co_await work;
  } catch (const std::runtime_error& exception) {
    log.receive(exception);
  }
  --log.unfinished_shields;
  co_return 0;
}

Task<int> clean_up(EventLog& log, Task<int> work) {
  co_await yield_now();
  --log.cleanups_owed;
  co_return co_await work;
}

Generator<int> results_of(Task<int> first, Task<int> second) {
  int result = co_await first;
  co_yield result;
  result = co_await second;
  co_yield result;
}

Task<int> take_result(EventLog& log, TaskSet<int>& set) {
  try {
    co_await set.next();
  } catch (const std::runtime_error& exception) {
    log.receive(exception);
  } catch (const Cancelled&) {
    co_return 0;
  }
  co_return 1;
}

/// Cancels the set's tasks and waits for them. A set's destructor does not wait, and these tasks borrow from their
/// parent.
Task<int> cancel_and_empty(EventLog& log, TaskSet<int>& set) {
  set.cancel();
  while (!set.empty()) co_await take_result(log, set);
  co_return 0;
}

Task<int> first_of_a_set(EventLog& log, Task<int> first, Task<int> second) {
  TaskSet<int> set;
  set.spawn(std::move(first));
  set.spawn(std::move(second));
  co_return co_await finally(take_result(log, set), cancel_and_empty(log, set));
}

Task<int> node(Plan plan, Census::Token, Census::Token) {
  EventLog& log = *plan.log;
  std::mt19937 random(plan.seed);
  ParentLocal local;
  const auto child = [&](bool may_hang) {
    const Plan next{&log, static_cast<std::uint32_t>(random()), plan.depth - 1, may_hang};
    return node(next, log.frames.token(), local.children.token());
  };
  const auto pause = [&] { return std::chrono::microseconds(random() % 300); };
  const unsigned first_kind = plan.depth > 1 ? static_cast<unsigned>(Kind::sequence) : 0;
  const auto kinds = static_cast<unsigned>(plan.depth > 0 ? Kind::count : Kind::sequence) - first_kind;
  const auto kind = static_cast<Kind>(first_kind + random() % kinds);

  const bool is_protected = kind == Kind::shield || kind == Kind::finally;
  Task<int> a = child(kind == Kind::timeout || (plan.may_hang && !is_protected));
  Task<int> b = child(kind == Kind::race || kind == Kind::task_set || (plan.may_hang && !is_protected));
  std::vector<Task<int>> both;
  if (kind == Kind::join_all || kind == Kind::for_each || kind == Kind::parallel_for) {
    both.push_back(std::move(a));
    both.push_back(std::move(b));
  }

  switch (kind) {
    case Kind::value:
    case Kind::count:
      break;
    case Kind::yield:
      co_await yield_now();
      break;
    case Kind::sleep:
      co_await sleep(pause());
      break;
    case Kind::raise:
      if (random() % 2 == 0) co_await yield_now();
      log.raise();
    case Kind::hang:
      if (plan.may_hang) co_await forever();
      break;
    case Kind::sequence:
      co_await a;
      co_await b;
      break;
    case Kind::join:
      co_await join(std::move(a), std::move(b));
      break;
    case Kind::join_all:
      co_await join_all(std::move(both));
      break;
    case Kind::for_each:
      co_await for_each_concurrent(both, 1 + random() % 2, [](Task<int>& task) { return std::move(task); });
      break;
    case Kind::race:
      co_await race(std::move(a), std::move(b));
      break;
    case Kind::parallel:
      co_await parallel(std::move(a), std::move(b));
      break;
    case Kind::parallel_for:
      co_await parallel_for(0, 2, [&](int i) { return std::move(both[i]); });
      break;
    case Kind::task_set:
      co_await first_of_a_set(log, std::move(a), std::move(b));
      break;
    case Kind::scope:
      co_await scope([&](Scope& children) {
        children.spawn(std::move(a));
        children.spawn_isolated(child(plan.may_hang));
        if (random() % 4 == 0) children.cancel();
        return std::move(b);
      });
      break;
    case Kind::timeout:
      static_cast<void>(co_await timeout(pause(), std::move(a)));
      break;
    case Kind::shield:
      co_await shield(shielded(log, std::move(a)));
      break;
    case Kind::finally:
      ++log.cleanups_owed;
      co_await finally(std::move(a), clean_up(log, std::move(b)));
      break;
    case Kind::spawn:
      // A shutdown may cancel a task but not its parent, and the parent then gets `Cancelled`.
      try {
        co_await spawn(std::move(a));
      } catch (const Cancelled&) {
        co_return 0;
      }
      break;
    case Kind::generator:
      for (Generator<int> results = results_of(std::move(a), std::move(b)); random() % 4 != 0;) co_await results.next();
      break;
    case Kind::rescue:
      try {
        co_await a;
      } catch (const std::runtime_error& exception) {
        log.receive(exception);
      }
      co_await b;
      break;
  }
  co_return 0;
}

enum class Ending : unsigned char { by_itself, cancelled, shut_down };

/// Returns how many exceptions the tree threw.
std::size_t check_tree(std::uint32_t seed) {
  CAPTURE(seed);
  std::mt19937 random(seed);
  const auto ending = static_cast<Ending>(random() % 3);
  const std::size_t workers = 1 + random() % 8;
  EventLog log;
  Unhandled unhandled;
  {
    Runtime runtime({.workers = workers, .on_unhandled_exception = unhandled.handler()});
    const Plan plan{&log, static_cast<std::uint32_t>(random()), 6, ending != Ending::by_itself};
    auto handle = runtime.spawn(node(plan, log.frames.token(), {}));
    if (ending != Ending::by_itself) std::this_thread::sleep_for(std::chrono::microseconds(random() % 500));
    if (ending == Ending::cancelled) handle.cancel();
    if (ending == Ending::shut_down) runtime.shutdown(0s);
    try {
      block_on(handle);
    } catch (const std::runtime_error& exception) {
      log.receive(exception);
    } catch (const Cancelled&) {
      CHECK(ending != Ending::by_itself);
    }
    CHECK(log.frames.alive() == 0);
    CHECK(log.unfinished_shields == 0);
    CHECK(log.cleanups_owed == 0);
  }
  Strings arrived = unhandled.messages();
  arrived.insert(arrived.end(), log.received.begin(), log.received.end());
  CHECK_MESSAGE(std::ranges::is_permutation(arrived, log.thrown), "each exception arrives once");
  return log.thrown.size();
}

TEST_CASE("in a random tree everything is destroyed once, no child outlives its parent and no exception vanishes") {
  const std::uint32_t trees = under_asan || under_tsan ? 200 : 600;
  std::size_t exceptions = 0;
  for (std::uint32_t seed = 1; seed <= trees; ++seed) exceptions += check_tree(seed);
  CHECK(exceptions > trees / 10);
}

}  // namespace
}  // namespace rouse::test
