#include <array>
#include <functional>
#include <memory>
#include <stdexcept>
#include <thread>
#include <utility>

#include <rouse/core/block_on.hpp>
#include <rouse/sync/oneshot.hpp>

#include "support/scale.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

TEST_CASE("a oneshot gives its value once, or an error if either end is dropped") {
  Census census;
  auto [tx, rx] = oneshot<Census::Token>();
  Poller poller;
  CHECK(rx.try_recv().error() == Errc::empty);
  CHECK(poller.poll(rx).is_pending());
  SUBCASE("sent") {
    CHECK(tx.send(census.token()).has_value());
    CHECK_MISUSE(static_cast<void>(tx.send(census.token())), "used up");
    CHECK(poller.wakes() == 1);
    CHECK((poller.poll(rx).take().value() != nullptr));
    CHECK(rx.try_recv().error() == Errc::closed);
  }
  SUBCASE("the sender is dropped") {
    tx = {};
    CHECK(poller.wakes() == 1);
    CHECK(poller.poll(rx).take().error() == Errc::closed);
  }
  SUBCASE("the receiver is dropped") {
    CHECK(!tx.is_closed());
    rx = {};
    block_on(tx.closed());
    Census::Token refused = census.token();
    CHECK(tx.send(std::move(refused)).error() == Errc::closed);
    CHECK(census.alive() == 1);
  }
  CHECK(census.alive() == 0);
}

TEST_CASE("a oneshot's closed() may outlive the send and the receiver") {
  auto [tx, rx] = oneshot();
  Poller poller;
  auto closed = tx.closed();
  CHECK(poller.poll(closed).is_pending());
  CHECK(tx.send().has_value());
  CHECK(block_on(std::exchange(rx, {})).has_value());
  CHECK(poller.poll(closed).is_ready());
}

TEST_CASE("a used oneshot sender says that it is closed, after the receiver has gone too") {
  auto [tx, rx] = oneshot<int>();
  CHECK(tx.send(1).has_value());
  CHECK(block_on(std::exchange(rx, {})).value() == 1);
  CHECK(tx.is_closed());
  auto closed = tx.closed();
  CHECK(Poller().poll(closed).is_ready());
}

TEST_CASE("a oneshot's value is destroyed with the receiver, although the sender lives on") {
  Census census;
  auto [tx, rx] = oneshot<Census::Token>();
  const auto closed = tx.closed();
  CHECK(tx.send(census.token()).has_value());
  CHECK(census.alive() == 1);
  rx = {};
  CHECK(census.alive() == 0);
}

TEST_CASE("of several waits on one oneshot, all are woken and one gets the value") {
  auto [tx, rx] = oneshot<int>();
  Poller poller;
  auto first = rx.recv();
  auto second = rx.recv();
  CHECK(poller.poll(first).is_pending());
  CHECK(poller.poll(second).is_pending());
  CHECK(poller.poll(rx).is_pending());
  CHECK(tx.send(7).has_value());
  CHECK(poller.wakes() == 3);
  CHECK(poller.poll(second).take().value() == 7);
  CHECK(poller.poll(first).take().error() == Errc::closed);
  CHECK(poller.poll(rx).take().error() == Errc::closed);
}

TEST_CASE("a oneshot's receiver that is moved while it waits keeps no waker, and still gets the value") {
  auto [tx, rx] = oneshot<int>();
  Poller poller;
  CHECK(poller.poll(rx).is_pending());
  OneshotReceiver<int> moved = std::move(rx);
  CHECK(poller.clones() == 0);
  CHECK_MISUSE(static_cast<void>(poller.poll(rx)), "empty");  // NOLINT(bugprone-use-after-move)
  CHECK(tx.send(7).has_value());
  CHECK(poller.wakes() == 0);
  CHECK(poller.poll(moved).take().value() == 7);
}

/// Calls a hook while it is being moved.
struct MovedWithHook {
  explicit MovedWithHook(const std::function<void()>& on_move) : hook(&on_move) {}
  // NOLINTNEXTLINE(performance-noexcept-move-constructor,bugprone-exception-escape): the hook may throw
  MovedWithHook(MovedWithHook&& other) : hook(other.hook) {
    (*hook)();
    other.hook = nullptr;
  }
  MovedWithHook& operator=(MovedWithHook&&) = default;

  const std::function<void()>* hook;
};

TEST_CASE("a oneshot's send that throws can be tried again, and one that meets a close gives the value back") {
  auto ends = oneshot<MovedWithHook>();
  std::function<void()> hook = [] { throw std::runtime_error("no move"); };
  MovedWithHook value(hook);
  // NOLINTBEGIN(bugprone-use-after-move): the value stays with the caller
  CHECK_THROWS_WITH(static_cast<void>(ends.first.send(std::move(value))), "no move");
  CHECK(ends.second.try_recv().error() == Errc::empty);
  hook = [&] { ends.second = {}; };
  CHECK(ends.first.send(std::move(value)).error() == Errc::closed);
  CHECK(value.hook == &hook);
  // NOLINTEND(bugprone-use-after-move)
}

struct NeverDefined;
struct OwnReply {
  OneshotSender<OwnReply> reply;
  OneshotReceiver<OwnReply> next = {};
  OneshotSender<NeverDefined> other = {};
};

TEST_CASE("a oneshot's ends can be members of its value, and a sender can send the value that it is in") {
  auto [tx, rx] = oneshot<OwnReply>();
  OwnReply message{std::move(tx)};
  CHECK(message.reply.send(std::move(message)).has_value());
  OwnReply received = rx.try_recv().value();
  CHECK(received.reply.is_closed());
  CHECK_MISUSE(static_cast<void>(received.reply.send()), "used up");
}

TEST_CASE("a oneshot carries a value that is too large for the pool") {
  using Large = std::array<int, 5000>;
  auto [tx, rx] = oneshot<Large>();
  const auto large = std::make_unique<Large>();
  large->back() = 7;
  CHECK(tx.send(*large).has_value());
  CHECK(block_on(rx).value().back() == 7);
}

TEST_CASE("the receiver may destroy a oneshot's sender as soon as the value arrives") {
  for (int round = 0; round < scaled(1000); ++round) {
    auto ends = std::make_unique<std::pair<OneshotSender<int>, OneshotReceiver<int>>>(oneshot<int>());
    const std::jthread sender([&tx = ends->first, round] { tx.send(round).value(); });
    CHECK(block_on(ends->second).value() == round);
    ends.reset();
  }
}

}  // namespace
}  // namespace rouse::test
