// Closing a semaphore, splitting and merging its permits, downgrading a write lock, and setting a `OnceCell`.
#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <stdexcept>
#include <system_error>
#include <utility>

#include <rouse/core/poll_fn.hpp>
#include <rouse/sync/once_cell.hpp>
#include <rouse/sync/rw_lock.hpp>
#include <rouse/sync/semaphore.hpp>

#include "support/executors.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

template <class Call>
bool throws_closed(Call call) {
  try {
    static_cast<void>(call());
  } catch (const std::system_error& error) {
    return error.code() == Errc::closed && doctest::Contains("Semaphore").checkWith(error.what());
  }
  return false;
}

TEST_CASE("closing a semaphore fails its waiters, woken or not, and every later call") {
  for (const unsigned waiter_count : {0U, 1U, 4U}) {
    CAPTURE(waiter_count);
    const ManualClock clock;
    Semaphore semaphore(3, 4);
    std::optional<Semaphore::Permit> held = semaphore.try_acquire(3);
    Poller poller;
    std::deque<Semaphore::Acquire> waiters;
    for (unsigned i = 0; i < waiter_count; ++i)
      CHECK(poller.poll(waiters.emplace_back(semaphore.acquire(1 + i % 2))).is_pending());
    Semaphore::Acquire unpolled = semaphore.acquire();
    held->split(1).reset();
    CHECK(!semaphore.is_closed());

    semaphore.close();
    semaphore.close();
    CHECK(semaphore.is_closed());
    CHECK(poller.wakes() == static_cast<int>(waiter_count));
    CHECK(clock.armed() == 0);
    if (waiter_count > 1) waiters.pop_back();  // a waiter that is cancelled must not open the semaphore again
    for (Semaphore::Acquire& waiter : waiters) CHECK(throws_closed([&] { return poller.poll(waiter); }));
    CHECK(held->count() == 2);
    held.reset();
    semaphore.add_permits(1);
    CHECK(throws_closed([&] { return poller.poll(unpolled); }));
    CHECK(throws_closed([&] { return semaphore.try_acquire(); }));
    CHECK(throws_closed([&] { return semaphore.try_acquire(0); }));
    CHECK(semaphore.available() == 4);
  }
}

TEST_CASE("closing a semaphore ends every task that uses it, under any executor") {
  on_each_executor([](Executor& executor) {
    Semaphore semaphore(2);
    std::atomic<int> uses = 0;
    for (unsigned i = 0; i < 4; ++i) {
      executor.start([&, i]() -> Task<> {
        try {
          for (;;) {
            const Semaphore::Permit permit = co_await semaphore.acquire(1 + i % 2);
            if (++uses == 200) semaphore.close();
          }
        } catch (const std::system_error& error) {
          CHECK(error.code() == Errc::closed);
        }
      });
    }
    executor.join();
    CHECK(semaphore.available() == 2);
  });
}

TEST_CASE("permits are split and merged without any being lost, but not across semaphores") {
  Semaphore semaphore(5);
  Semaphore::Permit permit = semaphore.try_acquire(4).value();
  CHECK(!permit.split(5));
  CHECK(permit.split(0).value().count() == 0);
  Semaphore::Permit part = permit.split(3).value();
  CHECK(permit.count() == 1);
  part.split(1).reset();
  CHECK(semaphore.available() == 2);

  Semaphore other(1);
  Semaphore::Permit foreign = other.try_acquire().value();
  CHECK_MISUSE(permit.merge(std::move(foreign)), "different semaphores");
  CHECK(foreign.count() == 1);  // NOLINT(bugprone-use-after-move): a refused permit stays with the caller

  Semaphore::Permit all;
  all.merge(std::move(permit));
  all.merge(std::move(part));
  all.merge(Semaphore::Permit());
  CHECK(all.count() == 3);
  CHECK(semaphore.available() == 2);
  all.release();
  CHECK(semaphore.available() == 5);
}

template <class Guard>
concept CanDowngrade = requires(Guard guard) { guard.downgrade(); };
static_assert(CanDowngrade<RwLock<>::WriteGuard> && !CanDowngrade<RwLock<>::ReadGuard>);

TEST_CASE("a downgrade lets waiting readers in, and keeps a waiting writer out") {
  const ManualClock clock;
  RwLock<int> lock;
  RwLock<int>::WriteGuard writing = lock.try_write().value();
  Poller writer;
  Poller readers;
  auto write = lock.write();
  auto first = lock.read();
  auto second = lock.read();
  CHECK(writer.poll(write).is_pending());
  CHECK(readers.poll(first).is_pending());
  CHECK(readers.poll(second).is_pending());

  *writing = 7;
  RwLock<int>::ReadGuard reading = writing.downgrade();
  CHECK(readers.wakes() == 2);
  CHECK(*readers.poll(first).take() == 7);
  CHECK(*readers.poll(second).take() == 7);
  CHECK_MISUSE(static_cast<void>(writing.downgrade()), "no longer holds");
  writing.unlock();
  CHECK(writer.wakes() == 0);
  CHECK(writer.poll(write).is_pending());
  CHECK(*reading == 7);
  reading.unlock();
  CHECK(writer.wakes() == 1);
  CHECK(writer.poll(write).is_ready());
}

TEST_CASE("no writer gets in between a write and its downgrade, under any executor") {
  on_each_executor([](Executor& executor) {
    RwLock<int> lock;
    for (int i = 0; i < 3; ++i) {
      executor.start([&]() -> Task<> {
        for (int round = 0; round < 100; ++round) {
          auto writing = co_await lock.write();
          const int written = ++*writing;
          const auto reading = writing.downgrade();
          CHECK(*reading == written);
        }
      });
    }
    executor.join();
    CHECK(*lock.try_write().value() == 300);
  });
}

template <class T, class U>
concept CanSet = requires(OnceCell<T> cell, U value) { cell.set(std::move(value)); };
static_assert(CanSet<std::shared_ptr<int>, std::unique_ptr<int>>);
static_assert(!CanSet<std::unique_ptr<int>, int*> && !CanSet<std::deque<int>, int>, "these conversions are explicit");

TEST_CASE("set is refused while get_or_init runs, takes over once that is cancelled, and releases the waiters") {
  const ManualClock clock;
  OnceCell<std::unique_ptr<int>> cell;
  const auto endless = [] { return poll_fn([](Context&) -> Poll<std::unique_ptr<int>> { return pending; }); };
  Poller poller;
  auto running = cell.get_or_init(endless());
  auto first = cell.get_or_init(endless());
  auto second = cell.get_or_init(endless());
  CHECK(Poller().poll(running).is_pending());
  CHECK(poller.poll(first).is_pending());
  CHECK(poller.poll(second).is_pending());

  // NOLINTBEGIN(bugprone-use-after-move): a refused value stays with the caller
  auto value = std::make_unique<int>(1);
  CHECK((cell.set(std::move(value)).error() == std::errc::operation_in_progress));
  CHECK(Poller().cancel(running));
  CHECK(cell.set(std::move(value)).has_value());
  CHECK(poller.wakes() == 2);
  CHECK(*poller.poll(first).take().get() == 1);
  CHECK(*poller.poll(second).take().get() == 1);

  value = std::make_unique<int>(2);
  CHECK(cell.set(std::move(value)).error() == Errc::full);
  CHECK((value != nullptr));
  // NOLINTEND(bugprone-use-after-move)
  CHECK(**cell.get() == 1);
}

TEST_CASE("a set whose value cannot be made leaves the cell to the next caller") {
  struct Positive {
    Positive(int number) {
      if (number <= 0) throw std::domain_error("not positive");
    }
  };
  OnceCell<Positive> cell;
  CHECK_THROWS_AS(static_cast<void>(cell.set(0)), std::domain_error);
  CHECK(!cell.get());
  CHECK(cell.set(1).has_value());
}

TEST_CASE("one of several calls of set and get_or_init wins, under any executor") {
  on_each_executor([](Executor& executor) {
    OnceCell<int> cell;
    std::atomic<int> winners = 0;
    for (int i = 0; i < 4; ++i) {
      executor.start([&, i]() -> Task<> {
        if (i % 2 == 0 && cell.set(1)) ++winners;
        const int value = co_await cell.get_or_init(poll_fn([&](Context&) -> Poll<int> { return ++winners; }));
        CHECK(value == 1);
      });
    }
    executor.join();
    CHECK(winners == 1);
  });
}

}  // namespace
}  // namespace rouse::test
