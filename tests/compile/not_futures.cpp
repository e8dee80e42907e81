// Each wrong argument gives one error, which says what to do.
#include <sys/select.h>
#include <sys/wait.h>

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include <rouse/coro/task.hpp>
#include <rouse/fiber/fiber.hpp>
#include <rouse/flow/parallel.hpp>
#include <rouse/flow/scope.hpp>
#include <rouse/flow/select.hpp>
#include <rouse/flow/task_set.hpp>
#include <rouse/runtime/local_runtime.hpp>
#include <rouse/runtime/runtime.hpp>
#include <rouse/sim/simulate.hpp>
#include <rouse/time/timeout.hpp>

using namespace std::chrono_literals;
using namespace rouse;

// Each expectation must stay on the line that it is about.
// clang-format off

Task<int> work(int number);
int compute();

Task<> not_work(Runtime& runtime, LocalRuntime& local, Scope& scope, TaskSet<int>& set) {
  spawn(compute());  // expect: Pass_a_future_or_a_function
  spawn(work);  // expect: Pass_a_future_or_a_function
  auto handle = spawn([] { compute(); }, {.name = "plain"});  // expect: use spawn_blocking
  try_spawn(compute);  // expect: Pass_a_future_or_a_function
  runtime.spawn(compute);  // expect: Pass_a_future_or_a_function
  runtime.try_spawn(compute);  // expect: Pass_a_future_or_a_function
  runtime.spawner().spawn(compute);  // expect: Pass_a_future_or_a_function
  scope.spawn(compute);  // expect: Pass_a_future_or_a_function
  set.spawn(compute);  // expect: Pass_a_future_or_a_function
  block_on(work);  // expect: Pass_a_future_or_a_function
  runtime.block_on(work);  // expect: Pass_a_future_or_a_function
  local.block_on(work);  // expect: Pass_a_future_or_a_function
  simulate(1, work);  // expect: Pass_a_future_or_a_function
  wait(1s);  // expect: Pass_a_future_or_a_function
  co_await shield(compute());  // expect: Pass_a_future_or_a_function
  co_return;
}

Task<> not_futures(std::vector<Task<int>> tasks) {
  co_await 1s;  // expect: can co_await only a future
  co_await work;  // expect: can co_await only a future
  co_await compute();  // expect: can co_await only a future
  co_await join(work(1), compute());  // expect: Pass_a_future
  co_await join(std::move(tasks));  // expect: use join_all
  co_await select(work(1), 1s);  // expect: Pass_a_future
  co_await race(work, work(1));  // expect: Pass_a_future
  co_await parallel(work(1), work(2), compute);  // expect: Pass_a_future
  co_await timeout(1s, work);  // expect: Pass_a_future
  co_await timeout_at(Clock::now(), [] { return work(1); });  // expect: Pass_a_future
}

void misplaced_futures(Task<> task) {
  auto limited = timeout(1s, task);  // expect: a combinator owns its futures
  auto on_a_fiber = fiber([] { return work(1); });  // expect: must not be a coroutine
}

// A `requires` expression sees the refusal.
template <class T>
concept Spawnable = requires(T value) { spawn(std::move(value)); };
static_assert(Spawnable<Task<>> && !Spawnable<int>);

// The refusals do not get in the way of other functions that have the same names.
int join(Task<int> task, std::string_view separator);
int spawn(const std::string& program);

int other_functions(fd_set& descriptors) {
  [[maybe_unused]] const auto pointer = &rouse::block_on<Task<>>;
  return wait(nullptr) + select(1, &descriptors, nullptr, nullptr, nullptr) + join(work(1), ",") + spawn("ls");
}
