// The locks and signals, polled by hand.
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include <rouse/core/block_on.hpp>
#include <rouse/coro/task.hpp>
#include <rouse/sync/barrier.hpp>
#include <rouse/sync/event.hpp>
#include <rouse/sync/mutex.hpp>
#include <rouse/sync/notify.hpp>
#include <rouse/sync/once_cell.hpp>
#include <rouse/sync/rw_lock.hpp>

#include "support/support.hpp"

namespace rouse::test {
namespace {

using doctest::Contains;

/// Calls `barge` until it fails, and returns how often it succeeded.
int barge_until_refused(const std::function<bool()>& barge) {
  int times = 0;
  while (barge()) REQUIRE(++times < 1000);
  return times;
}

TEST_CASE("a guard owns its lock until it is unlocked, destroyed or assigned to") {
  Mutex<std::string> mutex(std::in_place, 2, 'a');
  Mutex<std::string> other("other");
  auto first = block_on(mutex.lock());
  first->append("b");
  auto second = std::move(first);
  CHECK_MISUSE(*first, "unlocked or moved from");
  first.unlock();
  CHECK(!mutex.try_lock());
  second = block_on(other.lock());
  CHECK(**mutex.try_lock() == "aab");
  CHECK(*second == "other");
  second.unlock();
  CHECK_MISUSE(*second, "unlocked or moved from");
  CHECK(other.try_lock().has_value());
}

TEST_CASE("a release wakes waiters one by one, in order, and one that is overtaken keeps its place") {
  const ManualClock clock;
  Mutex<> mutex;
  auto held = mutex.try_lock();
  std::deque<Poller> pollers(3);
  std::deque<Mutex<>::Lock> locks;
  for (Poller& poller : pollers) CHECK(poller.poll(locks.emplace_back(mutex.lock())).is_pending());

  held.reset();
  held = mutex.try_lock();
  CHECK(held.has_value());
  CHECK(pollers[0].poll(locks[0]).is_pending());
  held.reset();
  CHECK(pollers[0].wakes() == 2);
  for (std::size_t i = 0; i < 3; ++i) {
    auto guard = pollers[i].poll(locks[i]).take();
    if (i == 2) break;
    CHECK(pollers[i + 1].wakes() == 0);
    guard.unlock();
    CHECK(pollers[i + 1].wakes() == 1);
  }
}

TEST_CASE("overtakings are counted while a waiter is not polled, and a later waiter starts from none") {
  const ManualClock clock;
  Mutex<> mutex;
  Poller poller;
  const auto barge = [&] { return mutex.try_lock().has_value(); };
  const auto barge_by_polling = [&] {
    auto lock = mutex.lock();
    return poller.poll(lock).is_ready();
  };
  for (const bool waits_for_reservation : {false, true}) {
    auto held = mutex.try_lock();
    auto lock = mutex.lock();
    CHECK(poller.poll(lock).is_pending());
    held.reset();
    for (int i = 0; i < 40; ++i) REQUIRE(barge_by_polling());
    if (waits_for_reservation) {
      for (int i = 0; i < 10; ++i) REQUIRE(barge());
      CHECK(barge_until_refused(barge_by_polling) == 14);
    }
    CHECK(poller.poll(lock).is_ready());
  }
  CHECK(clock.armed() == 0);
}

TEST_CASE("a waiter whose wake has expired gets its reservation after fewer overtakings") {
  ManualClock clock;
  Mutex<> mutex;
  Poller poller;
  auto held = mutex.try_lock();
  auto slow = mutex.lock();
  std::optional other(mutex.lock());
  CHECK(poller.poll(slow).is_pending());
  CHECK(poller.poll(*other).is_pending());
  held.reset();
  clock.advance(10ms);
  other.reset();
  held = mutex.try_lock();
  CHECK(poller.poll(slow).is_pending());
  held.reset();
  CHECK(barge_until_refused([&] {
          auto lock = mutex.lock();
          return poller.poll(lock).is_ready();
        }) == 4);
  CHECK(poller.poll(slow).is_ready());
}

TEST_CASE("a waiter that is overtaken again and again gets a reservation") {
  const ManualClock clock;
  Mutex<> mutex;
  Poller poller;
  auto held = mutex.try_lock();
  auto lock = mutex.lock();
  CHECK(barge_until_refused([&] {
          CHECK(poller.poll(lock).is_pending());
          held.reset();
          return (held = mutex.try_lock()).has_value();
        }) == 64);
  CHECK(poller.poll(lock).is_ready());
  CHECK(mutex.try_lock().has_value());
  CHECK(clock.armed() == 0);
}

TEST_CASE("a large acquire among small ones does not starve, and leaves them what it does not need") {
  const ManualClock clock;
  Semaphore semaphore(4);
  Poller poller;
  auto held = semaphore.try_acquire(2);
  auto large = semaphore.acquire(3);
  CHECK(poller.poll(large).is_pending());
  barge_until_refused([&] { return semaphore.try_acquire().has_value(); });
  CHECK(poller.wakes() == 0);
  held.reset();
  CHECK(poller.wakes() == 1);
  CHECK(!semaphore.try_acquire(2));
  const auto spare = semaphore.try_acquire();
  CHECK(spare.has_value());
  CHECK(poller.poll(large).take().count() == 3);
}

TEST_CASE("a writer among readers that hold on for longer than a reservation gets in, and then all readers do") {
  ManualClock clock;
  RwLock<int> lock(1);
  Poller writer;
  auto slow_reader = lock.try_read();
  CHECK(!lock.try_write());
  auto write = lock.write();
  for (int round = 0; writer.poll(write).is_pending(); ++round) {
    REQUIRE(round < 10);
    barge_until_refused([&] { return lock.try_read().has_value(); });
    for (int tick = 0; tick < 10; ++tick) clock.advance(10ms);
    slow_reader = lock.try_read();  // overlaps with the previous reader
  }

  auto guard = lock.try_write();
  **guard = 2;
  Poller readers;
  std::deque<RwLock<int>::Read> reads;
  for (int i = 0; i < 5; ++i) CHECK(readers.poll(reads.emplace_back(lock.read())).is_pending());
  guard.reset();
  CHECK(readers.wakes() == 5);
  std::deque<RwLock<int>::ReadGuard> guards;
  for (auto& read : reads) CHECK(*guards.emplace_back(readers.poll(read).take()) == 2);
}

TEST_CASE("a wake that is not answered expires, and the waiter can still come back") {
  ManualClock clock;
  Mutex<> mutex;
  Poller absent;
  Poller next;
  auto held = mutex.try_lock();
  auto abandoned = mutex.lock();
  auto lock = mutex.lock();
  CHECK(absent.poll(abandoned).is_pending());
  CHECK(next.poll(lock).is_pending());
  held.reset();
  CHECK(next.wakes() == 0);
  clock.advance(10ms);
  CHECK(next.wakes() == 1);
  auto guard = next.poll(lock).take();
  CHECK(clock.armed() == 0);

  CHECK(absent.poll(abandoned).is_pending());
  guard.unlock();
  CHECK(absent.wakes() == 2);
  CHECK(absent.poll(abandoned).is_ready());
}

TEST_CASE("a reservation ends when it is cancelled, or else expires for good") {
  ManualClock clock;
  Mutex<> mutex;
  Poller next;
  auto held = mutex.try_lock();
  std::optional abandoned(mutex.lock());
  CHECK(Poller().poll(*abandoned).is_pending());
  held.reset();
  barge_until_refused([&] { return mutex.try_lock().has_value(); });
  auto lock = mutex.lock();
  CHECK(next.poll(lock).is_pending());
  clock.advance(10ms);
  CHECK(next.wakes() == 0);
  SUBCASE("cancelled") { abandoned.reset(); }
  SUBCASE("expired") { clock.advance(10ms); }
  CHECK(next.wakes() == 1);
  CHECK(next.poll(lock).is_ready());
  for (int i = 0; i < 200; ++i) REQUIRE(mutex.try_lock().has_value());
  CHECK(clock.armed() == 0);
}

TEST_CASE("permits are moved, released, forgotten and added") {
  Semaphore semaphore(3, 4);
  Semaphore::Permit permit = block_on(semaphore.acquire(2));
  CHECK(!semaphore.try_acquire(2));
  CHECK(semaphore.try_acquire(0)->count() == 0);
  Semaphore::Permit moved = std::move(permit);
  permit.release();
  CHECK(semaphore.available() == 1);
  moved = block_on(semaphore.acquire());
  CHECK(semaphore.available() == 2);
  CHECK_THROWS_WITH_AS(semaphore.add_permits(2), Contains("past its limit of 4"), std::invalid_argument);
  moved.forget();
  moved.release();
  CHECK(semaphore.available() == 2);
  semaphore.add_permits(2);
  CHECK(semaphore.try_acquire(4).has_value());
}

TEST_CASE("counts that cannot work are refused at once") {
  Semaphore semaphore(3);
  CHECK_THROWS_WITH_AS(static_cast<void>(semaphore.acquire(4)), Contains("never have more than 3"),
                       std::invalid_argument);
  CHECK_THROWS_AS(semaphore.try_acquire(4), std::invalid_argument);
  CHECK_THROWS_WITH_AS(Semaphore(2, 1), Contains("than its limit"), std::invalid_argument);
  CHECK_THROWS_WITH_AS(Semaphore(Semaphore::most_permits + 1), Contains("most_permits"), std::invalid_argument);
  CHECK_THROWS_WITH_AS(Barrier(0), Contains("at least one"), std::invalid_argument);
}

TEST_CASE("an event releases those who waited when it was set, even if it is reset before they run") {
  Event event;
  Poller poller;
  auto early = event.wait();
  auto late = event.wait();
  CHECK(poller.poll(early).is_pending());
  event.set();
  CHECK(event.is_set());
  block_on(event.wait());
  event.reset();
  CHECK(!event.is_set());
  CHECK(poller.poll(early).is_ready());
  CHECK(poller.poll(late).is_pending());
}

TEST_CASE("notify_one lets one through and keeps at most one; notify_all covers unpolled waits and keeps none") {
  const ManualClock clock;
  Notify notify;
  Poller poller;
  notify.notify_one();
  notify.notify_one();
  block_on(notify.wait());

  std::deque<Notify::Wait> waits;
  for (int i = 0; i < 3; ++i) CHECK(poller.poll(waits.emplace_back(notify)).is_pending());
  notify.notify_one();
  notify.notify_one();
  CHECK(poller.wakes() == 2);
  CHECK(poller.poll(waits[0]).is_ready());
  CHECK(poller.poll(waits[1]).is_ready());
  CHECK(poller.poll(waits[2]).is_pending());

  auto unpolled = notify.wait();
  notify.notify_all();
  CHECK(poller.poll(waits[2]).is_ready());
  CHECK(poller.poll(unpolled).is_ready());
  CHECK(poller.poll(waits.emplace_back(notify)).is_pending());

  CHECK(poller.poll(waits.emplace_back(notify)).is_pending());
  notify.notify_one();
  notify.notify_one();
  waits.clear();
  block_on(notify.wait());
  CHECK(poller.poll(waits.emplace_back(notify)).is_pending());
}

TEST_CASE("a barrier takes back a cancelled arrival, unless the round is complete") {
  Barrier barrier(2);
  Poller poller;
  auto unpolled = barrier.wait();
  CHECK(poller.cancel(unpolled));
  auto cancelled = barrier.wait();
  CHECK(poller.poll(cancelled).is_pending());
  CHECK(poller.cancel(cancelled));

  auto first = barrier.wait();
  CHECK(poller.poll(first).is_pending());
  CHECK(block_on(barrier.wait()));
  auto next_round = barrier.wait();
  CHECK(poller.poll(next_round).is_pending());
  CHECK((poller.drain(first).take() == std::optional(false)));
  CHECK(block_on(barrier.wait()));
  CHECK(!poller.poll(next_round).take());

  Barrier alone(1);
  CHECK(block_on(alone.wait()));
}

TEST_CASE("a OnceCell runs one initialiser at a time, and the next takes over from one that fails or is cancelled") {
  const ManualClock clock;
  OnceCell<int> cell;
  const Lingering work;
  Poller leader;
  Poller follower;
  int runs = 0;
  const auto two = [&]() -> Task<int> { co_return ++runs + 1; };
  auto first = cell.get_or_init(work.future());
  auto second = cell.get_or_init(two);
  CHECK(leader.poll(first).is_pending());
  CHECK(follower.poll(second).is_pending());
  CHECK((std::as_const(cell).get() == nullptr));

  int expected = 2;
  SUBCASE("it succeeds") {
    work.finish(expected = 7);
    CHECK(leader.poll(first).take().get() == 7);
    CHECK_MISUSE(static_cast<void>(leader.poll(first)), "after it had finished");
  }
  SUBCASE("it throws") {
    work.fail("no luck");
    CHECK_THROWS_WITH(static_cast<void>(leader.poll(first)), "no luck");
  }
  SUBCASE("it is cancelled") {
    CHECK(leader.drain(first).is_pending());
    CHECK(follower.wakes() == 0);
    work.let_go();
    CHECK(leader.cancel(first));
  }
  SUBCASE("it finishes during its drain") {
    CHECK(leader.drain(first).is_pending());
    work.finish(expected = 7);
    CHECK(leader.drain(first).take().value().get() == 7);
  }
  CHECK(follower.wakes() == 1);
  const int* value = &follower.poll(second).take().get();
  CHECK(value == cell.get());
  CHECK(block_on(cell.get_or_init(two)).get() == expected);
  CHECK(runs == int{expected == 2});
}

TEST_CASE("a get_or_init that has finished no longer waits on its cell") {
  auto cell = std::make_unique<OnceCell<int>>();
  const Lingering work;
  Poller poller;
  auto first = cell->get_or_init(work.future());
  auto second = cell->get_or_init(Lingering().future());
  CHECK(poller.poll(first).is_pending());
  CHECK(poller.poll(second).is_pending());
  work.finish(1);
  CHECK(poller.poll(first).is_ready());
  CHECK(poller.poll(second).is_ready());
  cell.reset();  // ends the program if a future still waits on the cell
}

}  // namespace
}  // namespace rouse::test
