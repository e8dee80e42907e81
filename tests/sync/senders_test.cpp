// Weak senders, and a channel's room.
#include <cstddef>
#include <limits>
#include <memory>
#include <optional>
#include <stdexcept>
#include <tuple>
#include <utility>

#include <rouse/sync/broadcast.hpp>
#include <rouse/sync/channel.hpp>
#include <rouse/sync/watch.hpp>

#include "support/executors.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

TEST_CASE("a weak sender can be upgraded while a sender or a permit is left, and never again") {
  auto [tx, rx] = channel<int>(2);
  const WeakSender<int> weak = tx.downgrade();
  CHECK(weak.upgrade().value().try_send(1).has_value());
  CHECK(rx.try_recv().value() == 1);

  Poller poller;
  auto recv = rx.recv();
  CHECK(poller.poll(recv).is_pending());
  {
    const Sender<int>::Permit permit = tx.try_reserve().value();
    tx = {};
    tx = weak.upgrade().value();
  }
  CHECK(!rx.is_closed());
  tx = {};
  CHECK(poller.wakes() == 1);
  CHECK(!weak.upgrade());
  CHECK(!poller.poll(recv).take());

  CHECK(!WeakSender<int>().upgrade());
  CHECK_MISUSE(Sender<int>().downgrade(), "is empty");
}

TEST_CASE("a weak sender upgrades although the receivers are gone, and the send then fails") {
  auto [tx, rx] = channel<int>(1);
  rx = {};
  CHECK(tx.downgrade().upgrade().value().try_send(1).error() == Errc::closed);
}

TEST_CASE("a weak sender of a broadcast or a watch keeps neither the channel open nor its value alive") {
  auto news = broadcast<int>(1);
  const WeakBroadcastSender<int> weak_news = news.first.downgrade();
  CHECK(weak_news.upgrade().value().send(1).has_value());
  news.first = {};
  CHECK(!weak_news.upgrade());
  CHECK(news.second.try_recv().value() == 1);
  CHECK(news.second.try_recv().error() == Errc::closed);

  const auto value = std::make_shared<int>();
  auto setting = watch(value);
  const WeakWatchSender<std::shared_ptr<int>> weak_setting = setting.first.downgrade();
  setting = {};
  CHECK(value.use_count() == 1);
}

TEST_CASE("reserve_many takes all of its room at once, and gives back what is not used") {
  auto [tx, rx] = channel<int>(4);
  CHECK(tx.try_send(0).has_value());
  CHECK(tx.try_send(1).has_value());
  CHECK(tx.try_reserve_many(3).error() == Errc::full);
  Poller poller;
  auto reserve = tx.reserve_many(4);
  CHECK(poller.poll(reserve).is_pending());
  CHECK(tx.capacity() == 2);
  CHECK(rx.try_recv().has_value());
  CHECK(poller.wakes() == 0);
  CHECK(rx.try_recv().has_value());
  CHECK(poller.wakes() == 1);
  {
    Sender<int>::Permits permits = poller.poll(reserve).take().value();
    CHECK(rx.capacity() == 0);
    CHECK(tx.try_send(9).error() == Errc::full);
    CHECK(permits.send(2).has_value());
    static_cast<void>(permits.take());
    CHECK(permits.count() == 2);
    CHECK(tx.capacity() == 1);
    permits = tx.try_reserve_many(1).value();
    CHECK(tx.capacity() == 2);
  }
  CHECK(tx.capacity() == 3);
  CHECK(rx.try_recv().value() == 2);
  CHECK(tx.max_capacity() == 4);
  CHECK(rx.max_capacity() == 4);
  CHECK_MISUSE(static_cast<void>(poller.poll(reserve)), "polled again");
}

TEST_CASE("permits keep a channel open until the last is used, and fail once it is closed") {
  auto [tx, rx] = channel<int>(3);
  auto permits = tx.try_reserve_many(2).value();
  const auto none = tx.try_reserve_many(0).value();
  CHECK(none.count() == 0);
  tx = {};
  CHECK(permits.send(1).has_value());
  CHECK(!rx.is_closed());
  CHECK(permits.send(2).has_value());
  CHECK(rx.is_closed());
  CHECK_MISUSE(static_cast<void>(permits.send(3)), "used up");

  std::tie(tx, rx) = channel<int>(3);
  permits = tx.try_reserve_many(2).value();
  Poller poller;
  auto reserve = tx.reserve_many(2);
  CHECK(poller.poll(reserve).is_pending());
  rx.close();
  CHECK(poller.wakes() == 1);
  CHECK(poller.poll(reserve).take().error() == Errc::closed);
  CHECK(tx.try_reserve_many(0).error() == Errc::closed);
  CHECK(permits.send(1).error() == Errc::closed);
  CHECK(tx.capacity() == 2);
}

TEST_CASE("more room than a channel can have is refused, and an unbounded channel never has less") {
  constexpr std::size_t most = std::numeric_limits<std::size_t>::max();
  const auto bounded = channel<int>(2);
  CHECK_THROWS_WITH_AS(static_cast<void>(bounded.first.reserve_many(3)), doctest::Contains("more than 2"),
                       std::invalid_argument);
  CHECK_THROWS_AS(static_cast<void>(bounded.first.try_reserve_many(3)), std::invalid_argument);

  const auto unbounded = unbounded_channel<int>();
  CHECK_THROWS_AS(static_cast<void>(unbounded.first.try_reserve_many(most)), std::invalid_argument);
  const auto permits = unbounded.first.try_reserve_many(1000).value();
  CHECK(unbounded.first.try_send(1).has_value());
  CHECK(unbounded.first.capacity() == most);
  CHECK(unbounded.second.max_capacity() == most);
}

TEST_CASE("reserve_many does not starve among single sends") {
  const ManualClock clock;
  auto [tx, rx] = channel<int>(2);
  CHECK(tx.try_send(0).has_value());
  Poller poller;
  auto reserve = tx.reserve_many(2);
  CHECK(poller.poll(reserve).is_pending());
  // The channel always holds a message, until the waiter gets a reservation.
  for (int sent = 0; tx.try_send(0).has_value(); ++sent) {
    REQUIRE(sent <= detail::overtakings_before_reservation);
    CHECK(rx.try_recv().has_value());
  }
  CHECK(rx.try_recv().has_value());
  CHECK(poller.wakes() == 1);
  CHECK(poller.poll(reserve).take().value().count() == 2);
}

TEST_CASE("every message of an upgraded sender arrives, while the last sender goes, under any executor") {
  on_each_executor([](Executor& executor) {
    auto ends = channel<int>(3);
    int sent = 0;
    int received = 0;
    executor.start([weak = ends.first.downgrade(), &sent]() -> Task<> {
      for (; sent < 200; sent += 2) {
        const std::optional<Sender<int>> tx = weak.upgrade();
        if (!tx) break;
        auto permits = (co_await tx->reserve_many(2)).value();
        permits.send(1).value();
        permits.send(1).value();
      }
    });
    executor.start([tx = std::move(ends.first)]() -> Task<> {
      for (int i = 0; i < 50; ++i) (co_await tx.send(0)).value();
    });
    executor.start([rx = std::move(ends.second), &received]() -> Task<> {
      while (const std::optional<int> message = co_await rx.recv()) received += *message;
    });
    executor.join();
    CHECK(received == sent);
  });
}

}  // namespace
}  // namespace rouse::test
