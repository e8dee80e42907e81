#include <memory>
#include <numeric>
#include <stdexcept>
#include <utility>

#include <rouse/core/block_on.hpp>
#include <rouse/coro/task.hpp>

#include "support/support.hpp"
#include "support/tasks.hpp"

namespace rouse::test {
namespace {

Task<int> plus_one(Task<int> inner) { co_return co_await inner + 1; }

Task<int> relay(Lingering::Future future) { co_return co_await future; }

struct NoteOnExit {
  ~NoteOnExit() { exits.push_back(depth); }
  std::vector<int>& exits;
  int depth;
};

struct ThrowOnExit {
  ~ThrowOnExit() noexcept(false) { throw std::runtime_error("late"); }
};

Task<int> descend(int depth, const Gate& bottom, std::vector<int>& exits) {
  const NoteOnExit note{exits, depth};
  if (depth == 0) co_return co_await after(bottom, 0);
  co_return co_await descend(depth - 1, bottom, exits) + 1;
}

TEST_CASE("a Task does nothing until it is polled, and then waits for the latest waker") {
  const Gate gate;
  Poller first;
  Poller second;
  Task<int> task = plus_one(after(gate, 1));
  CHECK(gate.polls() == 0);
  CHECK(first.poll(task).is_pending());
  CHECK(second.poll(task).is_pending());
  gate.open();
  CHECK(first.wakes() == 0);
  CHECK(second.wakes() == 1);
  CHECK(second.poll(task).take() == 2);
  CHECK(gate.polls() == 3);
}

TEST_CASE("a move-only result passes through a chain, and is destroyed once") {
  Census census;
  const auto make = [&]() -> Task<Census::Token> { co_return census.token(); };
  Census::Token token = block_on([&]() -> Task<Census::Token> { co_return co_await make(); });
  CHECK(census.alive() == 1);
  token.reset();
  CHECK(census.destroyed() == 1);
}

TEST_CASE("an exception reaches whoever awaits, from the first poll of a future or from a later one") {
  const Lingering lingering;
  Poller poller;
  const auto catcher = [&]() -> Task<int> {
    try {
      co_return co_await plus_one(relay(lingering.future()));
    } catch (const std::runtime_error&) {
      co_return -1;
    }
  };
  Task<int> task = catcher();
  CHECK(poller.poll(task).is_pending());
  lingering.fail("broken");
  CHECK(poller.poll(task).take() == -1);
  CHECK_THROWS_WITH_AS(block_on(plus_one(relay(lingering.future()))), "broken", std::runtime_error);
}

TEST_CASE("a destructor that throws after co_return replaces the result, in the first poll or in a later one") {
  Census census;
  Gate gate;
  Poller poller;
  const auto spoilt = [&](Census::Token) -> Task<Census::Token> {
    const ThrowOnExit thrower;
    co_await gate;
    co_return census.token();
  };
  Task<Census::Token> task = spoilt(census.token());
  SUBCASE("the first") {}
  SUBCASE("a later one") { CHECK(poller.poll(task).is_pending()); }
  gate.open();
  CHECK_THROWS_WITH(static_cast<void>(poller.poll(task)), "late");
  CHECK(census.alive() == 0);
}

TEST_CASE("a Task that catches what a destructor throws after co_return goes on, and returns again") {
  Census census;
  Gate gate;
  Poller poller;
  const auto retrying = [&]() -> Task<Census::Token> {
    try {
      const ThrowOnExit thrower;
      co_return census.token();
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the code below is the second attempt
    }
    co_await gate;
    co_return census.token();
  };
  Task<Census::Token> task = retrying();
  SUBCASE("in the same poll") {}
  SUBCASE("in a later poll") { CHECK(poller.poll(task).is_pending()); }
  gate.open();
  CHECK(poller.poll(task).is_ready());
  CHECK(census.destroyed() == 2);
}

/// Notes whether it is destroyed by an exception, as a transaction would in order to roll back.
struct NotesUnwinding {
  void operator()(bool* is_unwinding) const noexcept { *is_unwinding = std::uncaught_exceptions() > 0; }
};

Task<int> throw_at_once(std::unique_ptr<bool, NotesUnwinding>) {
  throw std::runtime_error("at once");
  co_return 0;
}

TEST_CASE("the parameters of a Task that throws in its first poll are destroyed by that exception") {
  bool is_unwinding = false;
  Task<int> task = throw_at_once(std::unique_ptr<bool, NotesUnwinding>(&is_unwinding));
  CHECK_THROWS_WITH(static_cast<void>(Poller().poll(task)), "at once");
  CHECK(is_unwinding);
}

TEST_CASE("a Task may be owned by a parameter of its own coroutine") {
  Gate gate;
  Poller poller;
  const auto keep_alive = [&](std::shared_ptr<Task<int>>) -> Task<int> {
    co_await gate;
    co_return 1;
  };
  auto owner = std::make_shared<Task<int>>();
  const std::weak_ptr<Task<int>> watcher = owner;
  Task<int>& task = *owner;
  task = keep_alive(std::move(owner));
  SUBCASE("which ends in the first poll") {}
  SUBCASE("which ends in a later poll") { CHECK(poller.poll(task).is_pending()); }
  gate.open();
  CHECK(poller.poll(task).take() == 1);
  CHECK(watcher.expired());
}

TEST_CASE("a Task that has been polled can be awaited by another") {
  const Gate gate;
  Poller poller;
  Task<int> started = plus_one(after(gate, 1));
  CHECK(poller.poll(started).is_pending());
  Task<int> outer = plus_one(std::move(started));
  SUBCASE("while it waits") {
    CHECK(poller.poll(outer).is_pending());
    gate.open();
  }
  SUBCASE("once it is woken") { gate.open(); }
  CHECK(poller.poll(outer).take() == 3);
}

TEST_CASE("a finished or empty Task says so when it is polled or awaited") {
  Poller poller;
  Task<int> task = value(1);
  CHECK(poller.poll(task).take() == 1);
  CHECK_MISUSE(static_cast<void>(poller.poll(task)), "already finished");
  CHECK(poller.cancel(task));
  CHECK_MISUSE(block_on(plus_one({})), "moved from");
}

TEST_CASE("cancelling a Task destroys its frames without resuming them") {
  Census census;
  const Gate gate;
  Poller poller;
  Task<int> task = plus_one(after(gate, 1, census.token()));
  SUBCASE("before its first poll") {}
  SUBCASE("while it waits") { CHECK(poller.poll(task).is_pending()); }
  SUBCASE("when it is woken") {
    CHECK(poller.poll(task).is_pending());
    gate.open();
  }
  const int polls = gate.polls();
  CHECK(poller.cancel(task));
  CHECK(census.destroyed() == 1);
  CHECK(gate.polls() == polls);
}

TEST_CASE("a cancelled Task drains what it waits on, and gives the outcome if that finishes after all") {
  const Lingering lingering;
  Poller poller;
  Task<int> task = plus_one(relay(lingering.future()));
  CHECK(poller.poll(task).is_pending());
  CHECK(poller.drain(task).is_pending());
  CHECK(poller.drain(task).is_pending());
  SUBCASE("with nothing") {
    lingering.let_go();
    CHECK(poller.cancel(task));
  }
  SUBCASE("with a value") {
    lingering.finish(4);
    CHECK(poller.drain(task).take().value() == 5);
  }
  SUBCASE("with an exception") {
    lingering.fail("late");
    CHECK_THROWS_WITH(static_cast<void>(poller.drain(task)), "late");
  }
  CHECK(poller.wakes() == 1);
}

TEST_CASE("a Task that resumes during a drain stops at its next co_await, and drains that future unpolled") {
  const Lingering first;
  const Lingering second;
  Poller poller;
  std::vector<int> received;
  const auto body = [&]() -> Task<int> {
    received.push_back(co_await relay(first.future()));
    received.push_back(co_await second.future());
    co_return 0;
  };
  Task<int> task = body();
  CHECK(poller.poll(task).is_pending());
  first.finish(1);
  CHECK(poller.drain(task).is_pending());
  CHECK(second.is_draining());
  SUBCASE("whose value is dropped") {
    second.finish(2);
    CHECK(poller.cancel(task));
  }
  SUBCASE("whose exception is not dropped") {
    second.fail("undelivered");
    CHECK_THROWS_WITH(static_cast<void>(poller.drain(task)), "undelivered");
  }
  CHECK(received == std::vector{1});
}

TEST_CASE("a Task that resumes during a drain starts no child") {
  const Lingering lingering;
  const Gate gate;
  Poller poller;
  const auto body = [&]() -> Task<int> {
    const int value = co_await lingering.future();
    co_return co_await after(gate, value);
  };
  Task<int> task = body();
  CHECK(poller.poll(task).is_pending());
  lingering.finish(1);
  CHECK(poller.cancel(task));
  CHECK(gate.polls() == 0);
}

// The next two cases are not scaled down, because a sanitizer build is where the stack would overflow first.

TEST_CASE("a million awaits that are ready at once use no stack") {
  constexpr int awaits = 1'000'000;
  const auto loop = []() -> Task<int> {
    int sum = 0;
    while (sum < awaits) sum += co_await value(1);
    co_return sum;
  };
  CHECK(block_on(loop) == awaits);
}

TEST_CASE("a recursion 100,000 deep uses no stack, and its frames end innermost first") {
  constexpr int depth = 100'000;
  const Gate bottom;
  Poller poller;
  std::vector<int> exits;
  Task<int> task = descend(depth, bottom, exits);
  CHECK(poller.poll(task).is_pending());
  SUBCASE("finished") {
    bottom.open();
    CHECK(poller.poll(task).take() == depth);
  }
  SUBCASE("cancelled") { CHECK(poller.cancel(task)); }
  SUBCASE("assigned over") { task = {}; }

  std::vector<int> innermost_first(depth + 1);
  std::iota(innermost_first.begin(), innermost_first.end(), 0);
  CHECK(exits == innermost_first);
}

constexpr unsigned line_of_outer_await = __LINE__ + 3;
Task<int> outer_frame(Gate gate) {
  const int first = co_await value(1);
  co_return co_await after(gate, first);
}

TEST_CASE("a Task describes each frame by its function and the line that it waits on") {
  Poller poller;
  Task<int> task = outer_frame({});
  CHECK(Description(task).entries.size() == 1);
  CHECK(poller.poll(task).is_pending());

  const Description stack(task);
  REQUIRE(stack.entries.size() == 3);
  CHECK(stack.entries[0].find("outer_frame(") != std::string::npos);
  CHECK(stack.entries[1].find("after(") != std::string::npos);
  CHECK(stack.entries[2] == "a gate");
  CHECK(stack.lines[0] == line_of_outer_await);
  CHECK(poller.cancel(task));
  CHECK(Description(task).entries.empty());
}

/// g++ 12 lays this coroutine's frame out wrongly, and would skip the body.
Task<int> await_in_a_condition(Census::Token) {
  if (co_await value(1) == 1) co_return 1;
  co_return 0;
}

TEST_CASE("a co_await in a condition either works or is reported by name") {
  Census census;
  try {
    const int result = block_on(await_in_a_condition(census.token()));
    CHECK(result == 1);
  } catch (const UsageError& error) {
    CHECK(doctest::String(error.what()) == doctest::Contains("await_in_a_condition"));
    CHECK(doctest::String(error.what()) == doctest::Contains("await into a variable first"));
  }
  CHECK(census.alive() == 0);
}

}  // namespace
}  // namespace rouse::test
