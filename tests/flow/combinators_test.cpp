// The combinators that stay within one task: join, select, their relatives, shield and finally.
#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <ranges>
#include <sstream>
#include <tuple>
#include <vector>

#include "flow/steps.hpp"

namespace rouse::test {
namespace {

auto join_both(Task<int> first, Task<int> second) {
  std::vector<Task<int>> tasks;
  tasks.push_back(std::move(first));
  tasks.push_back(std::move(second));
  return join_all(std::move(tasks));
}

auto for_both(Task<int> first, Task<int> second) {
  return for_each_concurrent(std::array{std::move(first), std::move(second)}, 2,
                             [](Task<int>& task) { return std::move(task); });
}

/// Calls `check` with each combinator of two tasks that must both succeed.
void for_each_kind_of_join(auto check) {
  check([](Task<int> first, Task<int> second) { return join(std::move(first), std::move(second)); });
  check(join_both);
  check(for_both);
}

TEST_CASE("join gives each result in its place, and destroys a future as soon as it ends") {
  Census census;
  Poller task;
  const Gate first;
  const Gate second;
  auto all = join(after(first, 1), second.wait(), after(second, 3, census.token()));
  CHECK(task.poll(all).is_pending());
  CHECK(std::ranges::count(Description(all).entries, "a gate") == 3);
  second.open();
  CHECK(task.poll(all).is_pending());
  CHECK(census.destroyed() == 1);
  first.open();
  CHECK(task.poll(all).take() == std::tuple(1, std::monostate(), 3));
  CHECK_MISUSE(static_cast<void>(task.poll(all)), "join was polled again");
  CHECK(block_on(join()) == std::tuple());
}

TEST_CASE("every kind of join drains the others at the first exception, and reports later ones") {
  for_each_kind_of_join([](auto make) {
    Unhandled unhandled;
    Runtime runtime({.workers = 1, .on_unhandled_exception = unhandled.handler()});
    const Lingering other;
    auto handle = runtime.spawn(make(linger(other), failing("first")));
    other.block_until_draining();
    CHECK(!handle.is_finished());
    other.fail("second");
    CHECK_THROWS_WITH(block_on(handle), "first");
    CHECK(unhandled.messages() == Strings{"second"});
  });
}

TEST_CASE("joins and races can be cancelled at any stage") {
  for_each_kind_of_join([](auto make) { check_cancellation_at_each_stage(make); });
  check_cancellation_at_each_stage([](Task<int> a, Task<int> b) { return race(std::move(a), std::move(b)); });
}

TEST_CASE("a cancelled join whose futures all finish after all gives their results") {
  Poller task;
  const Lingering slow;
  auto both = join_both(value(1), linger(slow));
  CHECK(task.poll(both).is_pending());
  CHECK(task.drain(both).is_pending());
  slow.finish(2);
  CHECK(task.drain(both).take() == std::vector{1, 2});
}

TEST_CASE("a wake in a large join_all polls one future, and a waker may outlive it") {
  const std::vector<Gate> gates(scaled(100'000));
  const auto polls = [&] {
    return std::transform_reduce(gates.begin(), gates.end(), std::size_t(), std::plus(), std::mem_fn(&Gate::polls));
  };
  Poller task;
  {
    auto all = join_all(std::vector(gates));
    CHECK(task.poll(all).is_pending());
    gates[gates.size() / 2].open();
    CHECK(task.wakes() == 1);
    CHECK(task.poll(all).is_pending());
    CHECK(polls() == gates.size() + 1);
  }
  gates[0].open();
  CHECK(task.wakes() == 1);
  CHECK(task.clones() == 0);
}

TEST_CASE("join_all keeps the range's order beyond one budget, and takes an empty range") {
  CHECK(block_on(join_all(std::vector<Task<int>>())).empty());
  on_each_runtime([](Runtime& runtime) {
    // The tasks end in reverse order, because each task waits for the next task to end.
    constexpr int count = 4 * detail::poll_budget;
    const std::vector<Gate> has_ended(count + 1);
    has_ended.back().open();
    const auto in_turn = [&](int i) -> Task<int> {
      co_await has_ended[i + 1].wait();
      has_ended[i].open();
      co_return i;
    };
    const auto numbers = std::views::iota(0, count);
    CHECK(std::ranges::equal(runtime.block_on(join_all(numbers | std::views::transform(in_turn))), numbers));
  });
}

TEST_CASE("for_each_concurrent starts in order, and keeps to its limit") {
  const std::vector<Gate> gates(5);
  const auto started = [&] { return std::ranges::count_if(gates, &Gate::polls); };
  const auto wait = [](const Gate& gate) { return gate.wait(); };
  Poller task;
  auto loop = for_each_concurrent(gates, 2, wait);
  CHECK(task.poll(loop).is_pending());
  CHECK(started() == 2);
  gates[1].open();
  CHECK(task.poll(loop).is_pending());
  CHECK(started() == 3);
  CHECK(gates[2].polls() == 1);
  SUBCASE("to its end") {
    for (const Gate& gate : gates) gate.open();
    CHECK(task.poll(loop).is_ready());
    CHECK(started() == 5);
  }
  SUBCASE("until it is cancelled") {
    CHECK(task.cancel(loop));
    CHECK(started() == 3);
  }
  SUBCASE("unless there is nothing to do") {
    const std::vector<Gate> none;
    auto empty = for_each_concurrent(none, 1, wait);
    CHECK(task.poll(empty).is_ready());
    CHECK_THROWS_AS(static_cast<void>(for_each_concurrent(gates, 0, wait)), std::invalid_argument);
  }
}

TEST_CASE("for_each_concurrent keeps the elements of a single-pass range") {
  std::istringstream text("1 2 3 4");
  int sum = 0;
  block_on(for_each_concurrent(std::views::istream<int>(text), 4, [&](const int& number) -> Task<> {
    co_await yield_now();
    sum += number;
  }));
  CHECK(sum == 10);
}

TEST_CASE("select gives the winner at its index, and race its value or exception") {
  CHECK(block_on(select(Gate(), value(7))) == std::variant<std::monostate, int>(7));
  CHECK(block_on(select_biased(value(1), value(2))).index() == 0);
  CHECK_THROWS_WITH(block_on(race(forever(), failing("won"))), "won");

  int fair_firsts = 0;
  int biased_firsts = 0;
  for (int round = 0; round < 400; ++round) {
    fair_firsts += block_on(race(value(1), value(0)));
    biased_firsts += block_on(race_biased(value(1), value(0)));
  }
  CHECK(biased_firsts == 400);
  CHECK(std::abs(fair_firsts - 200) < 100);  // The margin is ten standard deviations.
}

TEST_CASE("a race drains all its losers at once, and keeps its winner even if it is cancelled meanwhile") {
  const std::array<Lingering, 2> losers;
  Poller task;
  auto racing = race(losers[0].future(), value(7), losers[1].future());
  CHECK(task.poll(racing).is_pending());
  CHECK(losers[0].is_draining());
  CHECK(losers[1].is_draining());
  losers[0].finish(1);
  CHECK(task.drain(racing).is_pending());
  losers[1].let_go();
  CHECK(task.drain(racing).take() == 7);
}

TEST_CASE("what a loser throws goes to the handler") {
  Unhandled unhandled;
  Runtime runtime({.workers = 1, .on_unhandled_exception = unhandled.handler()});
  const Lingering loser;
  auto handle = runtime.spawn(race_biased(linger(loser), value(7)));
  loser.block_until_draining();
  loser.fail("lost");
  CHECK(block_on(handle) == 7);
  CHECK(unhandled.messages() == Strings{"lost"});
}

TEST_CASE("a select loop over a source and a timer that are both ready loses nothing and starves neither") {
  ManualClock clock;
  Poller task;
  int sent = 0;
  std::vector<int> received;
  int ticks = 0;
  for (int round = 0; round < 400; ++round) {
    bool has_message = false;
    auto receive = poll_fn([&](Context&) { return has_message ? Poll<int>(sent++) : pending; });
    auto either = select(std::move(receive), sleep(1ms));
    CHECK(task.poll(either).is_pending());
    has_message = true;
    clock.advance(2ms);
    const auto winner = task.poll(either).take();
    if (winner.index() == 0) received.push_back(std::get<0>(winner));
    ticks += static_cast<int>(winner.index());
  }
  CHECK(std::ranges::equal(received, std::views::iota(0, sent)));
  CHECK(std::abs(ticks - 200) < 100);
  CHECK(clock.armed() == 0);
}

TEST_CASE("a borrowed future survives the rounds that it loses") {
  const Lingering slow;
  Task<int> kept = linger(slow);
  for (int round = 0; round < 3; ++round) CHECK(block_on(race_biased(borrow(kept), value(round))) == round);
  CHECK(!slow.is_draining());
  slow.finish(7);
  CHECK(block_on(race_biased(borrow(kept), value(0))) == 7);
}

TEST_CASE("a timeout waits for a shield, and gives its result") {
  ManualClock clock;
  Poller task;
  const Gate gate;
  auto limited = timeout(1s, as_task(shield(after(gate, 7))));
  CHECK(task.poll(limited).is_pending());
  clock.advance(2s);
  CHECK(task.poll(limited).is_pending());
  gate.open();
  CHECK(task.poll(limited).take().value() == 7);

  const Gate untouched;
  auto unstarted = shield(after(untouched, 7));
  CHECK(task.cancel(unstarted));
  CHECK(untouched.polls() == 0);
}

TEST_CASE("finally cleans up after success, failure and cancellation, once the body is destroyed") {
  std::atomic<int> cleanups = 0;
  CHECK(block_on(finally(value(7), count_up(cleanups))) == 7);
  CHECK_THROWS_WITH(block_on(finally(failing("body"), count_up(cleanups))), "body");
  CHECK(cleanups == 2);
  CHECK_THROWS_WITH(block_on(finally(value(7), failing("clean-up"))), "clean-up");

  for (const bool started : {false, true}) {
    Census census;
    Poller task;
    const Gate cleanup;
    auto guarded = finally(forever(census.token()), after(cleanup, 0));
    if (started) CHECK(task.poll(guarded).is_pending());
    CHECK(task.drain(guarded).is_pending());
    CHECK(census.destroyed() == 1);
    cleanup.open();
    CHECK(task.cancel(guarded));
  }
}

TEST_CASE("if the body and the clean-up both throw, the clean-up's exception goes to the handler") {
  Unhandled unhandled;
  Runtime runtime({.workers = 1, .on_unhandled_exception = unhandled.handler()});
  CHECK_THROWS_WITH(runtime.block_on(finally(failing("body"), failing("clean-up"))), "body");
  CHECK(unhandled.messages() == Strings{"clean-up"});
}

Task<int> sleep_and_spawn(std::atomic<int>& cleanups) {
  co_await sleep(1ms);
  co_await scope([&](Scope& children) {
    children.spawn([&] { return spawn(count_up(cleanups)); });
    return value(0);
  });
  co_return co_await spawn(count_up(cleanups));
}

TEST_CASE("a timeout, a cancelled task and ~Runtime all wait for clean-up, which can sleep and spawn") {
  std::atomic<int> cleanups = 0;
  const auto guarded = [&](const Gate& gate) { return finally(after(gate, 0), sleep_and_spawn(cleanups)); };
  {
    Runtime runtime({.workers = 2});
    CHECK(runtime.block_on(timeout(0s, guarded(Gate()))).error() == Errc::elapsed);
    CHECK(cleanups == 2);

    const std::array<Gate, 2> gates;
    auto handle = runtime.spawn(guarded(gates[0]));
    runtime.spawn(guarded(gates[1]));
    for (const Gate& gate : gates) gate.block_until_polled();
    handle.cancel();
    CHECK_THROWS_AS(block_on(handle), Cancelled);
    CHECK(cleanups == 4);
  }
  CHECK(cleanups == 6);
}

TEST_CASE("a task that shielded code spawns during a shutdown runs to its end, though nobody awaits it") {
  on_each_runtime([](Runtime& runtime) {
    const std::array<Gate, 2> gates;
    JoinHandle<int> late;
    const auto spawn_late = [&]() -> Task<int> {
      late = spawn(after(gates[1], 7));
      co_return 0;
    };
    auto parent = runtime.spawn(finally(after(gates[0], 0), spawn_late()));
    gates[0].block_until_polled();
    CHECK(!runtime.shutdown(0s));
    CHECK_THROWS_AS(block_on(parent), Cancelled);
    gates[1].block_until_polled();
    CHECK(!runtime.shutdown(0s));
    gates[1].open();
    CHECK(block_on(late) == 7);
  });
}

}  // namespace
}  // namespace rouse::test
