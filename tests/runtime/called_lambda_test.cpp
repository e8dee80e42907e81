// The warning about a coroutine lambda with captures that is called, and then spawned. None of these lambdas uses its
// captures after it is gone, so the tests themselves are correct programs.
#include <doctest/doctest.h>

#include <functional>
#include <memory>
#include <source_location>
#include <string>
#include <utility>

#include <rouse/core/move_named.hpp>
#include <rouse/coro/task.hpp>
#include <rouse/flow/join.hpp>
#include <rouse/flow/scope.hpp>
#include <rouse/flow/task_set.hpp>
#include <rouse/runtime/runtime.hpp>

#include "support/child_process.hpp"

#ifdef __clang__
#pragma clang diagnostic ignored "-Wunused-lambda-capture"
#endif

namespace {

using rouse::Task;

int count_lambda_warnings(rouse::test::ChildBody body) {
  const rouse::test::ChildResult child = rouse::test::run_in_child(body);
  CHECK_MESSAGE(child.succeeded(), child.output);
  int count = 0;
  for (std::size_t at = 0; (at = child.output.find("pass the lambda itself", at)) != std::string::npos; ++at) ++count;
  return count;
}

Task<> spawn_three_called_lambdas(int number) {
  rouse::spawn([number]() -> Task<> { co_return; }());
  auto handle = rouse::spawn([&number](int) mutable -> Task<> {
    // This lambda takes several lines.
    co_return;
  }(1));
  co_await handle;
  rouse::TaskSet<> set;
  for (int i = 0; i < 3; ++i) set.spawn([number]() -> Task<> { co_return; }());
}

struct SpawnsCalledLambda {
  void start(rouse::Runtime& runtime) const {
    runtime.spawn([this]() -> Task<> { co_return; }());
  }
};

void spawn_call_of(rouse::Runtime& runtime, const std::function<Task<>()>& function) { runtime.spawn(function()); }

auto spawn_for_caller(Task<int> task, std::source_location place = std::source_location::current()) {
  return rouse::spawn(std::move(task), {}, place);
}

Task<> spawn_lambdas_correctly(int number) {
  const auto named = [number]() -> Task<int> { co_return number; };
  auto handle = rouse::spawn(named());
  int sum = co_await handle;
  sum += co_await rouse::spawn([number]() -> Task<int> { co_return number; }());
  sum += co_await spawn_for_caller([number]() -> Task<int> { co_return number; }());
  const auto [a, b] = co_await rouse::join(rouse::spawn([number]() -> Task<int> { co_return number; }()),
                                           rouse::spawn([&number]() -> Task<int> { co_return number; }()));
  CHECK(sum + a + b == 5 * number);
  rouse::spawn([number]() -> Task<> { co_return; });
  rouse::spawn([](int) -> Task<> { co_return; }(number));
}

template <class Fn>
auto spawn_by_value(Fn fn) {
  return rouse::spawn(rouse::move_named(fn));
}

}  // namespace

TEST_CASE("spawning the result of a temporary lambda with captures prints a warning, once for a loop") {
  const auto in_a_coroutine = [] { rouse::Runtime({.workers = 1}).block_on(spawn_three_called_lambdas(1)); };
  CHECK(count_lambda_warnings(in_a_coroutine) == 3);

  const auto elsewhere = [] {
    rouse::Runtime runtime({.workers = 1});
    SpawnsCalledLambda().start(runtime);
    runtime.try_spawn([&runtime]() -> Task<> { co_return; }()).value();
    runtime.block_on(rouse::scope([](rouse::Scope& scope) -> Task<> {
      scope.spawn([&scope]() -> Task<> { co_return; }());
      co_return;
    }));
  };
  CHECK(count_lambda_warnings(elsewhere) == 3);
}

TEST_CASE("a lambda that outlives its task, or has no captures, is spawned without a warning") {
  const auto correct = [] {
    rouse::Runtime runtime({.workers = 1});
    runtime.block_on(spawn_lambdas_correctly(1));
    runtime.block_on(runtime.spawn([&runtime]() -> Task<> { co_return; }()));

    // This lambda comes after the spawns that call it.
    const auto start = [&](const std::function<Task<>()>& function) { runtime.spawn(function()); };
    const std::function<Task<>(int)> recursive = [&](int depth) -> Task<> {
      if (depth > 0) rouse::spawn(recursive(depth - 1));
      co_return;
    };
    start([&] { return recursive(2); });
    spawn_call_of(runtime, [&] { return recursive(2); });
    runtime.run();
  };
  CHECK(count_lambda_warnings(correct) == 0);
}

// Such a call has no closure. UBSan's check for null fails this case if the promise is given a reference to one.
TEST_CASE("a coroutine lambda can be called through a function pointer") {
  Task<int> (*const twice)(int) = [](int number) -> Task<int> { co_return 2 * number; };
  CHECK(rouse::Runtime({.workers = 1}).block_on(twice(4)) == 8);
}

TEST_CASE("a closure that a helper passes on with move_named is destroyed once") {
  const auto owned = std::make_shared<int>(7);
  const auto body = [&]() -> Task<int> {
    auto closure = [owned]() -> Task<int> { co_return *owned; };
    co_return co_await spawn_by_value(std::move(closure));
  };
  CHECK(rouse::Runtime({.workers = 1}).block_on(body) == 7);
  CHECK(owned.use_count() == 1);
}
