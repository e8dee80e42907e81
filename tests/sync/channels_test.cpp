// The channels, polled by hand.
#include <algorithm>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <rouse/core/block_on.hpp>
#include <rouse/flow/select.hpp>
#include <rouse/sync/broadcast.hpp>
#include <rouse/sync/oneshot.hpp>
#include <rouse/sync/watch.hpp>
#include <rouse/time/sleep.hpp>

#include "support/support.hpp"

namespace rouse::test {
namespace {

using Ints = std::vector<int>;

TEST_CASE("a bounded channel holds its capacity and no more, and a refused message stays with the caller") {
  Census census;
  auto [tx, rx] = channel<Census::Token>(2);
  CHECK(rx.try_recv().error() == Errc::empty);
  CHECK(tx.try_send(census.token()).has_value());
  CHECK(block_on(tx.send(census.token())).has_value());
  Census::Token refused = census.token();
  CHECK(tx.try_send(std::move(refused)).error() == Errc::full);
  CHECK(tx.try_reserve().error() == Errc::full);
  CHECK(tx.size() == 2);
  {
    auto cancelled = tx.send(census.token());
    CHECK(Poller().poll(cancelled).is_pending());
  }
  CHECK(census.alive() == 3);
  CHECK(block_on(rx.recv()).has_value());
  CHECK(census.alive() == 2);

  rx = {};
  CHECK(census.alive() == 1);  // the queued message was destroyed with the last receiver
  CHECK(tx.try_send(std::move(refused)).error() == Errc::closed);
  CHECK((refused != nullptr));
}

TEST_CASE("messages keep their order as the queue grows, shrinks and runs dry") {
  for (const std::size_t capacity : {1, 2, 62, 63, 64, 1000}) {
    CAPTURE(capacity);
    auto [tx, rx] = capacity == 1000 ? unbounded_channel<int>() : channel<int>(capacity);
    int sent = 0;
    int received = 0;
    for (int burst = 1; burst < 200; burst += 13) {
      const std::size_t offered = sent - received + 2 * burst;
      for (int i = 0; i < 2 * burst; ++i) sent += int{tx.try_send(sent).has_value()};
      REQUIRE(rx.size() == (capacity == 1000 ? offered : std::min(offered, capacity)));
      for (int i = 0; i < burst && received < sent; ++i) REQUIRE(rx.try_recv().value() == received++);
    }
    while (received < sent) REQUIRE(rx.try_recv().value() == received++);
    CHECK(rx.try_recv().error() == Errc::empty);
  }
}

TEST_CASE("a channel ends when it is closed or its last sender is gone, and what is queued still arrives") {
  auto [tx, rx] = channel<int>(4);
  Sender<int> copy = tx;
  CHECK(tx.try_send(1).has_value());
  tx = {};
  CHECK(!rx.is_closed());
  SUBCASE("by a sender") { copy.close(); }
  SUBCASE("by a receiver") { rx.close(); }
  SUBCASE("no sender is left") { copy = {}; }
  CHECK(rx.is_closed());
  if (copy) CHECK(block_on(copy.send(2)).error() == Errc::closed);
  CHECK(block_on(rx.recv()).value() == 1);
  CHECK(!block_on(rx.recv()));
  CHECK(rx.try_recv().error() == Errc::closed);
}

TEST_CASE("senders learn when the last receiver is gone") {
  auto [tx, rx] = channel<int>(1);
  Receiver<int> copy = rx;
  Poller poller;
  CHECK(tx.try_send(1).has_value());
  auto send = tx.send(2);
  auto reserve = tx.reserve();
  auto closed = tx.closed();
  rx = {};
  CHECK(poller.poll(send).is_pending());
  CHECK(poller.poll(reserve).is_pending());
  CHECK(poller.poll(closed).is_pending());
  CHECK(!tx.is_closed());
  copy = {};
  CHECK(tx.is_closed());
  CHECK(poller.wakes() == 3);
  CHECK(poller.poll(send).take().error() == Errc::closed);
  CHECK(poller.poll(reserve).take().error() == Errc::closed);
  CHECK(poller.poll(closed).is_ready());
}

TEST_CASE("a permit holds room for one message, and keeps the channel open") {
  auto [tx, rx] = channel<int>(2);
  auto permit = block_on(tx.reserve()).value();
  auto unused = tx.try_reserve().value();
  CHECK(tx.try_send(0).error() == Errc::full);
  permit = std::move(unused);
  auto late = tx.try_reserve().value();
  tx = {};
  CHECK(permit.send(1).has_value());
  CHECK_MISUSE(static_cast<void>(permit.send(2)), "good for one message");
  CHECK(rx.try_recv().value() == 1);
  CHECK(rx.try_recv().error() == Errc::empty);
  rx.close();
  CHECK(late.send(3).error() == Errc::closed);
}

TEST_CASE("recv_many appends what is there, up to its limit, and makes that much room") {
  const ManualClock clock;
  auto [tx, rx] = channel<int>(150);
  Ints expected{-1};
  for (int i = 0; i < 150; ++i) tx.try_send(expected.emplace_back(i)).value();
  Poller poller;
  auto first = tx.send(expected.emplace_back(150));
  auto second = tx.send(expected.emplace_back(151));
  CHECK(poller.poll(first).is_pending());
  CHECK(poller.poll(second).is_pending());

  Ints got{-1};
  CHECK(block_on(rx.recv_many(got, 140)) == 140);
  CHECK(poller.wakes() == 2);
  CHECK(poller.poll(first).is_ready());
  CHECK(poller.poll(second).is_ready());
  CHECK(block_on(rx.recv_many(got, 1)) == 1);
  tx.close();
  CHECK(block_on(rx.recv_many(got, SIZE_MAX)) == 11);
  CHECK(block_on(rx.recv_many(got, 5)) == 0);
  CHECK(got == expected);
}

TEST_CASE("sizes of zero and empty ends are refused with the reason") {
  CHECK_THROWS_WITH_AS(channel<int>(0), doctest::Contains("no rendezvous"), std::invalid_argument);
  CHECK_THROWS_WITH_AS(broadcast<int>(0), doctest::Contains("at least 1"), std::invalid_argument);
  Ints got;
  CHECK_THROWS_WITH_AS(static_cast<void>(channel<int>(1).second.recv_many(got, 0)), doctest::Contains("limit of 0"),
                       std::invalid_argument);
  CHECK_MISUSE(static_cast<void>(Sender<int>().send(1)), "is empty");
  CHECK_MISUSE(static_cast<void>(Receiver<int>().recv()), "is empty");
  CHECK_MISUSE(static_cast<void>(OneshotSender<int>().send(1)), "is empty");
  CHECK_MISUSE(WatchReceiver<int>().get(), "is empty");
}

/// Calls a function whenever it is copied, moved or destroyed. The type is over-aligned, and a copy checks its own
/// alignment.
struct alignas(64) Hooked {
  explicit Hooked(const std::function<void()>& function) : hook(&function) {}
  Hooked(const Hooked& other) : hook(other.hook) {
    CHECK(reinterpret_cast<std::uintptr_t>(this) % alignof(Hooked) == 0);
    (*hook)();
  }
  Hooked& operator=(const Hooked&) = default;
  ~Hooked() {
    if (std::uncaught_exceptions() == 0) (*hook)();
  }

  const std::function<void()>* hook;
};

TEST_CASE("no message is copied, moved or destroyed under an internal lock") {
  int calls = 0;
  auto queue = channel<Hooked>(4);
  auto ring = broadcast<Hooked>(1);
  // The hook takes both channels' locks, and so would never return if it ran under either.
  const std::function<void()> hook = [&] { calls += int{queue.first.size() <= 4 && !ring.first.is_closed()}; };
  for (int i = 0; i < 4; ++i) block_on(queue.first.send(Hooked(hook))).value();
  CHECK(block_on(queue.second.recv()).has_value());
  std::vector<Hooked> batch;
  CHECK(block_on(queue.second.recv_many(batch, 2)) == 2);
  batch.clear();
  calls = 0;
  queue.second = {};
  CHECK(calls == 1);

  for (int i = 0; i < 2; ++i) ring.first.send(Hooked(hook)).value();  // the second overwrites the first
  CHECK(ring.second.try_recv().error() == Errc::lagged);
  CHECK(ring.second.try_recv().has_value());
  ring.first.send(Hooked(hook)).value();
  calls = 0;
  ring.second = ring.first.subscribe();  // the unread message goes with the old receiver
  CHECK(calls == 1);
}

TEST_CASE("a send that throws, or meets a close half-way, leaves no message and takes no room") {
  auto ends = channel<Hooked>(1);
  std::function<void()> hook = [] { throw std::runtime_error("no copy"); };
  const Hooked message(hook);
  CHECK_THROWS_WITH(static_cast<void>(ends.first.try_send(message)), "no copy");
  hook = [&] { ends.second.close(); };
  CHECK(ends.first.try_reserve().has_value());
  CHECK(ends.first.try_send(message).error() == Errc::closed);
  CHECK(ends.second.try_recv().error() == Errc::closed);
}

TEST_CASE("a send that is polled again after it has finished does not send its message twice") {
  auto [tx, rx] = channel<std::string>(2);
  auto send = tx.send("once");
  CHECK(Poller().poll(send).is_ready());
  CHECK_MISUSE(static_cast<void>(Poller().poll(send)), "polled again");
  CHECK(rx.size() == 1);
}

TEST_CASE("a queued request is destroyed with the receiver, even if it holds a sender, and its caller is told") {
  struct Request {
    Sender<Request> again;
    OneshotSender<int> reply;
  };
  auto [tx, rx] = channel<Request>(1);
  auto [reply, answer] = oneshot<int>();
  CHECK(tx.try_send(Request{tx, std::move(reply)}).has_value());
  tx = {};
  rx = {};
  CHECK(answer.try_recv().error() == Errc::closed);
}

TEST_CASE("a reservation expires even if the waiter that overtook last was out of the queue") {
  ManualClock clock;
  auto [tx, rx] = channel<int>(4);
  Poller poller;
  auto slow = rx.recv();
  auto abandoned = rx.recv();
  CHECK(poller.poll(slow).is_pending());
  CHECK(poller.poll(abandoned).is_pending());
  tx.try_send(0).value();
  clock.advance(10ms);
  for (int i = 0; i < 63; ++i) {
    tx.try_send(0).value();
    rx.try_recv().value();
  }
  tx.try_send(1).value();
  CHECK(poller.poll(slow).is_ready());
  CHECK(rx.try_recv().error() == Errc::empty);  // the message is reserved
  for (int tick = 0; tick < 2; ++tick) clock.advance(10ms);
  CHECK(rx.try_recv().value_or(-1) == 1);
}

TEST_CASE("when a receive and a timer are ready in the same instant, no message is lost and neither starves") {
  ManualClock clock;
  auto [tx, rx] = channel<int>(1);
  Poller poller;
  int timer_wins = 0;
  for (int message = 0; message < 200; ++message) {
    {
      auto either = select(rx.recv(), sleep(1ms));
      REQUIRE(poller.poll(either).is_pending());
      tx.try_send(message).value();
      clock.advance(1ms);
      if (const auto winner = poller.poll(either).take(); winner.index() == 0) {
        REQUIRE(std::get<0>(winner).value() == message);
        continue;
      }
    }
    ++timer_wins;
    REQUIRE(rx.try_recv().value() == message);
  }
  CHECK(timer_wins > 0);
  CHECK(timer_wins < 200);
}

TEST_CASE("every broadcast receiver sees every message, and a slow one is told how many it missed") {
  auto [tx, fast] = broadcast<const std::string>(2);
  BroadcastReceiver<const std::string> slow = fast;
  for (const char* message : {"a", "b", "c", "d", "e"}) {
    CHECK(tx.send(message).has_value());
    CHECK(block_on(fast.recv()).value() == message);
  }
  CHECK(fast.try_recv().error() == Errc::empty);
  BroadcastReceiver<const std::string> late = tx.subscribe();
  tx = {};
  CHECK(late.try_recv().error() == Errc::closed);
  CHECK(block_on(slow.recv()).error() == Errc::lagged);
  CHECK(slow.missed() == 3);
  CHECK(slow.try_recv().value() == "d");
  CHECK(slow.try_recv().value() == "e");
  CHECK(block_on(slow.recv()).error() == Errc::closed);
}

TEST_CASE("a watch of plain data gives the latest value, however many were sent since the last look") {
  auto [tx, rx] = watch(0);
  int latest = 0;
  for (int sends = 1; sends < 150; ++sends) {
    for (int i = 0; i < sends; ++i) tx.send(++latest).value();
    CHECK(rx.has_changed());
    CHECK((sends % 2 == 0 ? rx.get() : block_on(rx.changed()).value()) == latest);
    CHECK_FALSE(rx.has_changed());
    CHECK(rx.get() == latest);
  }
}

TEST_CASE("a watch gives the latest value once, and keeps it while nobody watches") {
  auto [tx, rx] = watch(0);
  CHECK(!rx.has_changed());
  for (const int value : {1, 2, 3}) CHECK(tx.send(value).has_value());
  CHECK(rx.has_changed());
  CHECK(block_on(rx.changed()).value() == 3);
  CHECK(!rx.has_changed());

  rx = {};
  CHECK(tx.is_closed());
  CHECK(tx.send(4).error() == Errc::closed);
  rx = tx.subscribe();
  CHECK(!tx.is_closed());
  CHECK(rx.get() == 4);

  Poller poller;
  auto changed = rx.changed();
  CHECK(poller.poll(changed).is_pending());
  tx = {};
  CHECK(poller.wakes() == 1);
  CHECK(poller.poll(changed).take().error() == Errc::closed);
  CHECK(rx.get() == 4);
}

}  // namespace
}  // namespace rouse::test
