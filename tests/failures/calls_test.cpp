// The calls that tasks make, with each allocation and thread start failing in turn.
#include <array>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "failures/faults.hpp"

namespace rouse::test {
namespace {

/// Too long to fit inside a `std::string`.
const std::string long_text(100, 'x');

std::vector<Task<int>> some_jobs(Witness& witness) {
  std::vector<Task<int>> jobs;
  for (int number = 0; number < 3; ++number) jobs.push_back(witness.job(number));
  return jobs;
}

Task<int> detached_job(Census::Token) {
  co_await yield_now();
  co_return 1;
}

Generator<int> two_items(Witness& witness) {
  int item = co_await witness.job(1);
  co_yield item;
  item = co_await witness.job(2);
  co_yield item;
}

TEST_CASE("faults in join, join_all, for_each_concurrent, select and timeout") {
  check_under_faults([](Witness& witness) -> Task<bool> {
    const auto [a, b] = co_await join(witness.job(1), witness.job(2));
    const std::vector<int> all = co_await join_all(some_jobs(witness));
    co_return a + b == 3 && all.size() == 3 && all[2] == 2;
  });
  check_under_faults([](Witness& witness) -> Task<bool> {
    co_await for_each_concurrent(std::views::iota(0, 3), 2, [&](int number) { return witness.job(number); });
    const int winner = co_await race(witness.endless_job(), witness.job(1));
    const Result<int> late = co_await timeout(1us, witness.endless_job());
    co_return winner == 1 && late.error() == Errc::elapsed;
  });
}

TEST_CASE("a join_all that exists runs the clean-up of every future, whatever fails") {
  for_each_fault([](FaultPlan plan) {
    int cleanups = 0;
    const auto clean_up = [&](Context&) -> Poll<> { return ++cleanups, ready; };
    bool exists = false;
    const bool met_fault = call_with_faults(plan, [&] {
      auto all = join_all(std::views::iota(0, 40) |
                          std::views::transform([&](int) { return finally(yield_now(), poll_fn(clean_up)); }));
      exists = true;
      return block_on(all).size() == 40;
    });
    CHECK(cleanups == (exists ? 40 : 0));
    return met_fault;
  });
}

TEST_CASE("faults in parallel and parallel_for") {
  check_under_faults([](Witness& witness) -> Task<bool> {
    const auto [a, b] = co_await parallel(witness.job(1), witness.job(2));
    co_await parallel_for(0, 2, [&](int number) { return witness.job(number); });
    std::atomic<int> sum = 0;
    co_await parallel_for(0, 10, [&](int number) { sum += number; });
    co_return a + b == 3 && sum == 45;
  });
}

TEST_CASE("a fork that cannot become a task is not starved by a busy fork") {
  check_under_faults([](Witness&) -> Task<bool> {
    std::atomic<bool> stop = false;
    const auto busy = [&]() -> Task<> {
      while (!stop) co_await sleep(0s);
    };
    const auto stopper = [&]() -> Task<> {
      co_await sleep(0s);
      stop = true;
    };
    co_await parallel(busy(), stopper());
    co_return true;
  });
}

TEST_CASE("faults in spawn, handles, spawners, scopes and task sets") {
  check_under_faults([](Witness& witness) -> Task<bool> {
    JoinHandle<int> handle = spawn(detached_job(witness.detached.token()), {.name = long_text});
    handle.on_done([token = witness.detached.token()] {});
    int sum = co_await handle;
    sum += co_await current_spawner().try_spawn(detached_job(witness.detached.token())).value();
    TaskSet<int> set;
    for (int i = 0; i < 2; ++i) set.spawn(detached_job(witness.detached.token()));
    while (const std::optional<int> result = co_await set.next()) sum += *result;
    co_await scope([&](Scope& children) -> Task<> {
      children.spawn(witness.job(0), {.name = long_text});
      co_await children.idle();
      children.spawn_isolated(witness.endless_job());
      children.cancel();
    });
    co_return sum == 4;
  });
}

TEST_CASE("faults in shields, generators, task-locals, callbacks and stop tokens") {
  check_under_faults([](Witness& witness) -> Task<bool> {
    int sum = co_await shield(witness.job(1));
    Generator<int> items = two_items(witness);
    while (const std::optional<int> item = co_await items.next()) sum += *item;
    co_return sum == 4;
  });
  check_under_faults([](Witness& witness) -> Task<bool> {
    const TaskLocal<int> first;
    const TaskLocal<int> second;
    const auto read = [&]() -> Task<int> {
      const int number = co_await witness.job(*first.get());
      co_return number + *second.get();
    };
    const int sum = co_await first.with(1, second.with(20, first.with(300, read)));
    const Result<std::string> text = co_await from_callback<std::string>([](const auto& done) { done(long_text); });
    const std::stop_source stop;
    co_await select(until_stopped(stop.get_token()), witness.job(0));
    co_return sum == 320 && *text == long_text;
  });
}

TEST_CASE("faults in the adapters for other coroutines, futures and callbacks") {
  check_under_faults([](Witness& witness) -> Task<bool> {
    auto there_and_back = from_awaitable(to_awaitable(spawn(sleep(1us))));
    co_await there_and_back;

    std::optional<Completion<Census::Token>> pending_call;
    const auto start = [&](const Completion<Census::Token>& done) { pending_call = done; };
    const auto cancel = [&] { (*pending_call)(witness.borrowed.token()); };
    const auto late = co_await timeout(1us, from_callback<Census::Token>(start, cancel));

    std::future<void> ended = to_std_future(spawn(yield_now()));
    while (ended.wait_for(0s) != std::future_status::ready) co_await yield_now();
    co_return late.has_value();
  });
}

TEST_CASE("faults in fibers and blocking calls") {
  check_under_faults([](Witness& witness) -> Task<bool> {
    const int number = co_await fiber([&] { return wait(witness.job(1)); });
    const Result<int> late = co_await timeout(1us, fiber([&] { return wait(witness.endless_job()); }));
    const auto copy = [&] { return witness.borrowed.token(), long_text; };
    const auto [a, b] = co_await join(spawn_blocking(copy), spawn_blocking(copy));
    const int c = co_await spawn_blocking(abandonable, [] { return 1; });
    co_return number == 1 && !late && a == long_text && b == long_text && c == 1;
  });
}

TEST_CASE("faults in block_in_place and in making a group") {
  check_under_faults([](Witness& witness) -> Task<bool> {
    const Group group = current_spawner().group({.name = long_text});
    const int number = block_in_place([&] { return block_on(witness.job(1)); });
    const int more = co_await spawn(detached_job(witness.detached.token()), {.group = group});
    co_return number + more == 2;
  });
}

TEST_CASE("faults in channels and locks") {
  check_under_faults([](Witness& witness) -> Task<bool> {
    auto queue = channel<Census::Token>(2);
    (co_await queue.first.send(witness.borrowed.token())).value();
    (co_await queue.first.reserve())->send(witness.borrowed.token()).value();
    std::vector<Census::Token> received;
    const std::size_t count = co_await queue.second.recv_many(received, 5);

    auto reply = oneshot<std::string>();
    reply.first.send(long_text).value();
    const Result<std::string> replied = co_await reply.second;
    auto news = broadcast<std::string>(2);
    news.first.send(long_text).value();
    const Result<std::string> heard = co_await news.second.recv();
    auto setting = watch<std::string>("");
    setting.first.send(long_text).value();
    const Result<std::string> changed = co_await setting.second.changed();
    co_return count == 2 && *replied == long_text && *heard == long_text && *changed == long_text;
  });
  check_under_faults([](Witness& witness) -> Task<bool> {
    OnceCell<int> cell;
    const auto [a, b] = co_await join(cell.get_or_init(witness.job(1)), cell.get_or_init(witness.job(1)));
    Interval every = interval(1us);
    co_await every.tick();
    co_return &a.get() == &b.get();
  });
}

TEST_CASE("a message that could not be sent for want of memory stays with the caller, who can try again") {
  for_each_fault([](FaultPlan plan) {
    auto ends = channel<std::vector<int>>(1);
    std::vector<int> message{1, 2, 3};
    bool was_sent = false;
    bool met_fault = false;
    // A new thread has no cached blocks in the memory pool, so the send has to allocate.
    std::jthread([&] {
      met_fault =
          call_with_faults(plan, [&] { return was_sent = ends.first.try_send(std::move(message)).has_value(); });
    }).join();
    if (!was_sent) CHECK(ends.first.try_send(std::move(message)));
    CHECK(*ends.second.try_recv() == std::vector{1, 2, 3});
    return met_fault;
  });
}

TEST_CASE("a receive that fails for want of memory leaves a large message in the channel") {
  using Large = std::array<int, 5000>;
  for_each_fault([](FaultPlan plan) {
    auto ends = channel<Large>(1);
    ends.first.try_send(Large{7}).value();
    bool was_received = false;
    const bool met_fault =
        call_with_faults(plan, [&] { return was_received = block_on(ends.second.recv())->at(0) == 7; });
    CHECK(ends.second.size() == (was_received ? 0 : 1));
    return met_fault;
  });
}

TEST_CASE("faults while a large result is boxed") {
  using Large = std::array<int, 5000>;
  check_under_faults([](Witness& witness) -> Task<bool> {
    const auto make = [&]() -> Task<Large> {
      Large large{};
      large.back() = co_await witness.job(1);
      co_return large;
    };
    const auto [a, b] = co_await join(timeout(1h, make()), parallel(make(), make()));
    co_return a->back() + std::get<0>(b).back() + std::get<1>(b).back() == 3;
  });
}

}  // namespace
}  // namespace rouse::test
