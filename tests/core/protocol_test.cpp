#include <memory>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <utility>

#include <rouse/core/block_on.hpp>
#include <rouse/core/poll_fn.hpp>
#include <rouse/core/result.hpp>

#include "support/support.hpp"

namespace rouse::test {
namespace {

static_assert(Future<Gate> && !NeedsDrain<Gate> && NeedsDrain<Lingering::Future> && !Future<int>);
static_assert(Work<Gate (*)()> && !Work<int (*)()>);
static_assert(!std::is_constructible_v<Context, Waker>, "a context must not point to a temporary waker");

TEST_CASE("a Poll gives its value once it is ready, and an error before") {
  Poll<std::unique_ptr<int>> answer = pending;
  CHECK(answer.is_pending());
  CHECK_MISUSE(answer.take(), "pending Poll");
  answer = std::make_unique<int>(7);
  CHECK(*answer.take() == 7);

  CHECK(Poll<>(ready).is_ready());
  CHECK_MISUSE(Poll<>(pending).take(), "pending Poll");
  CHECK(Drain<int>(std::nullopt).is_ready());
}

TEST_CASE("a Result holds a value or an error, and throws the error at whoever wants the value") {
  const Result<int> good = 7;
  const Result<int> bad = Errc::closed;
  CHECK((good && *good == 7 && !good.error() && good.value_or(1) == 7));
  CHECK((!bad && bad.error() == Errc::closed && bad.value_or(1) == 1));
  CHECK_THROWS_WITH_AS(*bad, "closed", std::system_error);
  CHECK((good == 7 && good != 8 && good != bad && bad == Errc::closed && bad != Errc::full));

  CHECK(Result<>().has_value());
  CHECK(Result<>(std::errc::broken_pipe).error() == std::errc::broken_pipe);
  CHECK_THROWS_WITH_AS(Result<>(Errc::full).value(), "full", std::system_error);
  CHECK_MISUSE(static_cast<void>(Result<int>(std::error_code())), "means success");
  CHECK(Result<std::error_code>(std::in_place, Errc::full).value() == Errc::full);
  CHECK(*Result<std::unique_ptr<int>>(std::make_unique<int>(3)).value() == 3);
}

TEST_CASE("a Result's combinators pass an error on unchanged, except or_else") {
  const auto halve = [](int n) -> Result<int> { return n % 2 == 0 ? Result<int>(n / 2) : Errc::empty; };
  const auto recover = [](std::error_code) -> Result<int> { return 0; };
  const Result<int> six = 6;
  CHECK(six.and_then(halve).value() == 3);
  CHECK(six.and_then(halve).and_then(halve).transform([](int n) { return -n; }).error() == Errc::empty);
  CHECK(six.transform([](int n) { return -n; }).value() == -6);
  CHECK(six.or_else(recover).value() == 6);
  CHECK(halve(1).or_else(recover).value() == 0);
  CHECK(six.transform([](int) {}).transform([] { return 1; }).value() == 1);
  CHECK(Result<>(Errc::full).and_then([&] { return six; }).error() == Errc::full);
  CHECK(Result<>(Errc::full).or_else([](std::error_code) { return Result<>(); }).has_value());
}

TEST_CASE("elapsed also equals timed_out, and no other code equals the errno of its number") {
  CHECK(make_error_code(Errc::elapsed) == std::errc::timed_out);
  CHECK(make_error_code(Errc::closed) != static_cast<std::errc>(Errc::closed));
  CHECK(make_error_code(Errc::too_many_tasks).message() == "too many tasks queued");
}

TEST_CASE("a Waker is cloned by copying, and emptied by wake and by moving") {
  const Poller first;
  const Poller second;
  Waker waker = first.waker();
  waker = first.waker();
  CHECK(first.clones() == 1);
  CHECK((waker.will_wake(first.waker()) && !waker.will_wake(second.waker())));
  waker.wake_by_ref();
  CHECK(first.wakes() == 1);

  waker = second.waker();
  Waker moved = std::move(waker);
  waker.wake_by_ref();
  CHECK(second.wakes() == 0);
  moved.wake();
  moved.wake();
  CHECK((!waker && !moved));
  CHECK(second.wakes() == 1);
  CHECK(first.clones() + second.clones() == 0);
}

TEST_CASE("make_waker keeps its target alive until the last clone is gone") {
  struct Target {
    void wake() { ++wakes; }
    int wakes = 0;
  };
  auto target = std::make_shared<Target>();
  const std::weak_ptr<Target> watched = target;
  Waker waker = make_waker(std::move(target));
  Waker(waker).wake();
  CHECK(watched.lock()->wakes == 1);
  waker = {};
  CHECK(watched.expired());
  CHECK_MISUSE(make_waker(std::shared_ptr<Target>()), "null pointer");
}

TEST_CASE("poll_cancel is ready at once for a plain future, and waits for one that needs draining") {
  Poller poller;
  Gate gate;
  CHECK(poller.cancel(gate));
  CHECK(gate.polls() == 0);

  const Lingering lingering;
  auto future = lingering.future();
  CHECK(poller.drain(future).is_pending());
  lingering.finish(5);
  CHECK(poller.wakes() == 1);
  CHECK(poller.drain(future).take().value() == 5);
}

TEST_CASE("block_on polls once, parks, and polls once more after the wake") {
  const Gate gate;
  const std::jthread opener([&] {
    gate.block_until_polled();
    gate.open();
  });
  block_on(gate.wait());
  CHECK(gate.polls() == 2);
}

TEST_CASE("block_on keeps a wake that comes during the poll, and its waker outlives it") {
  Waker kept;
  int polls = 0;
  auto thrice = poll_fn([&](Context& cx) -> Poll<int> {
    kept = cx.waker();
    if (++polls == 3) return polls;
    kept.wake_by_ref();
    return pending;
  });
  CHECK(block_on(thrice) == 3);
  kept.wake();
  CHECK(polls == 3);
}

TEST_CASE("block_on takes a callable, calls it once, and passes exceptions on") {
  const Lingering lingering;
  lingering.fail("late");
  int calls = 0;
  const auto make = [&] {
    ++calls;
    return lingering.future();
  };
  CHECK_THROWS_WITH_AS(block_on(make), "late", std::runtime_error);
  CHECK(calls == 1);
}

TEST_CASE("with_waker shares the budget, a spent budget calls the waker, and each poll has a new budget") {
  const Poller branch;
  std::vector<int> granted;
  block_on(poll_fn([&](Context& cx) -> Poll<> {
    Context inner = cx.with_waker(branch.waker());
    granted.push_back(0);
    while (inner.spend_budget()) ++granted.back();
    if (granted.size() == 2 || cx.spend_budget()) return ready;
    return pending;
  }));
  CHECK(granted == std::vector{detail::poll_budget, detail::poll_budget});
  CHECK(branch.wakes() == 2);
}

TEST_CASE("a foreign executor has no budget") {
  const Poller poller;
  Context cx(poller.waker());
  int granted = 0;
  while (granted < 10 * detail::poll_budget && cx.spend_budget()) ++granted;
  CHECK(granted == 10 * detail::poll_budget);
}

}  // namespace
}  // namespace rouse::test
