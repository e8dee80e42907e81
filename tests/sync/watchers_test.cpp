// What a broadcast tells about its receivers, and a watch's `send_modify` and `wait_for`.
#include <cstddef>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <rouse/sync/broadcast.hpp>
#include <rouse/sync/watch.hpp>

#include "support/executors.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

TEST_CASE("a broadcast counts its receivers, and what each has yet to receive") {
  auto [tx, rx] = broadcast<int>(2);
  CHECK(rx.len() == 0);
  for (int i = 0; i < 3; ++i) CHECK(tx.send(i).has_value());
  BroadcastReceiver<int> fresh = rx.resubscribe();
  CHECK(tx.receiver_count() == 2);
  CHECK(fresh.len() == 0);
  CHECK(rx.len() == 3);
  CHECK(rx.try_recv().error() == Errc::lagged);
  CHECK(rx.len() == 2);
  CHECK(rx.try_recv().value() == 1);
  CHECK(tx.send(3).has_value());
  CHECK(rx.len() == 2);
  CHECK(fresh.try_recv().value() == 3);
  fresh = {};
  CHECK(tx.receiver_count() == 1);
  CHECK_MISUSE(fresh.resubscribe(), "is empty");

  tx = {};
  CHECK(rx.resubscribe().try_recv().error() == Errc::closed);
  CHECK(rx.try_recv().value() == 2);
}

template <class Sender, class Modify = void (*)(int&)>
concept CanModify = requires(Sender tx, Modify modify) { tx.send_modify(modify); };
static_assert(CanModify<WatchSender<int>> && !CanModify<BroadcastSender<int>>);
static_assert(!CanModify<WatchSender<int>, int (*)(int)>, "the new value would be dropped");
static_assert(!CanModify<WatchSender<int>, Task<> (*)(int&)>, "the coroutine would never run");

TEST_CASE("send_modify sends a changed copy, even to nobody, and sends nothing if its function throws") {
  auto [tx, rx] = watch<std::string>("a");
  Poller poller;
  {
    auto changed = rx.changed();
    CHECK(poller.poll(changed).is_pending());
    const auto fail = [](std::string& text) {
      text = "half done";
      throw std::runtime_error("failed");
    };
    CHECK_THROWS_WITH(tx.send_modify(fail), "failed");
    CHECK(poller.wakes() == 0);
    tx.send_modify([reader = rx](std::string& text) mutable {
      text += "b";
      CHECK(reader.get() == "a");
    });
    CHECK(poller.wakes() == 1);
    CHECK(poller.poll(changed).take().value() == "ab");
  }
  rx = {};
  tx.send_modify([](std::string& text) { text += "c"; });
  CHECK(tx.subscribe().get() == "abc");
}

TEST_CASE("a send during a send_modify is not overwritten, and a nested send_modify is refused") {
  auto ends = watch(0);
  ends.first.send_modify([&](int& number) {
    ++number;
    CHECK(ends.first.send(10).has_value());
    CHECK_MISUSE(ends.first.send_modify([](int&) {}), "during another");
  });
  CHECK(ends.second.get() == 10);
}

TEST_CASE("a waker that send_modify calls may modify the watch too") {
  struct Modifier {
    void wake() const {
      tx.send_modify([](int& number) { number *= 10; });
    }
    WatchSender<int> tx;
  };
  auto [tx, rx] = watch(1);
  const Waker waker = make_waker(std::make_shared<Modifier>(Modifier{tx}));
  Context cx(waker);
  auto changed = rx.changed();
  CHECK(changed.poll(cx).is_pending());
  tx.send_modify([](int& number) { ++number; });
  CHECK(changed.poll(cx).take().value() == 20);
}

TEST_CASE("wait_for tests the value that is there and then each latest one, and marks them as seen") {
  auto [tx, rx] = watch(0);
  std::vector<int> tested;
  const std::function<bool(int)> is_even = [&](int number) {
    tested.push_back(number);
    if (number < 0) throw std::runtime_error("negative");
    return number % 2 == 0;
  };
  Poller poller;
  auto at_once = rx.wait_for(is_even);
  CHECK(poller.poll(at_once).take().value() == 0);

  CHECK(tx.send(1).has_value());
  auto later = rx.wait_for(is_even);
  CHECK(poller.poll(later).is_pending());
  CHECK(poller.poll(later).is_pending());
  CHECK(!rx.has_changed());
  CHECK(tx.send(2).has_value());
  CHECK(tx.send(3).has_value());
  CHECK(poller.poll(later).is_pending());
  CHECK(tx.send(4).has_value());
  CHECK(rx.get() == 4);  // this must not hide the value from the future
  CHECK(poller.poll(later).take().value() == 4);

  CHECK(tx.send(-1).has_value());
  auto throwing = rx.wait_for(is_even);
  CHECK_THROWS_WITH(static_cast<void>(poller.poll(throwing)), "negative");

  CHECK(tx.send(5).has_value());
  auto never = rx.wait_for(is_even);
  CHECK(poller.poll(never).is_pending());
  CHECK(tx.send(7).has_value());
  tx = {};
  CHECK(poller.poll(never).take().error() == Errc::closed);
  CHECK(tested == std::vector{0, 1, 3, 4, -1, 5, 7});
  auto last = rx.wait_for([](int number) { return number == 7; });
  CHECK(poller.poll(last).take().value() == 7);
}

TEST_CASE("wait_for keeps no value alive that it has refused") {
  const auto old = std::make_shared<int>();
  auto [tx, rx] = watch(old);
  auto wait = rx.wait_for([](const std::shared_ptr<int>& value) { return !value; });
  CHECK(Poller().poll(wait).is_pending());
  CHECK(tx.send(nullptr).has_value());
  CHECK(old.use_count() == 1);
}

TEST_CASE("concurrent calls of send_modify lose no update, under any executor") {
  constexpr int modifiers = 3;
  constexpr int each = 300;
  on_each_executor([](Executor& executor) {
    auto ends = watch(0);
    int calls = 0;
    executor.start([rx = std::move(ends.second)]() mutable -> Task<> {
      const Result<int> total = co_await rx.wait_for([](int number) { return number == modifiers * each; });
      CHECK(total.has_value());
    });
    for (int i = 0; i < modifiers; ++i) {
      executor.start([tx = ends.first, &calls]() -> Task<> {
        for (int round = 0; round < each; ++round) tx.send_modify([&](int& number) { CHECK(number++ == calls++); });
        co_return;
      });
    }
    ends.first = {};
    executor.join();
  });
}

}  // namespace
}  // namespace rouse::test
