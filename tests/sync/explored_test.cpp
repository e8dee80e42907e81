// Calls that are cancelled at every step, in the simulator.
#include <optional>
#include <system_error>
#include <utility>

#include <rouse/rouse.hpp>

#include "support/support.hpp"

namespace rouse::test {
namespace {

void explore_cancelled(Task<> (*test)()) {
  const Explored explored =
      explore(test, {.seeds = 30, .cancel_at_each_wait = true, .simulation = {.spurious_polls = true}});
  CHECK(explored.runs > explored.seeds);
}

Task<> send_batch(Sender<int> tx, unsigned count) {
  auto permits = (co_await tx.reserve_many(count)).value();
  while (permits.count() > 0) permits.send(1).value();
}

TEST_CASE("a cancelled reserve_many sends all or nothing, and holds up no other sender") {
  explore_cancelled([]() -> Task<> {
    auto ends = channel<int>(3);
    co_await send_batch(ends.first, 2);
    spawn(send_batch(ends.first, 2));
    auto receiving = spawn([rx = ends.second]() -> Task<int> {
      int sum = 0;
      while (const std::optional<int> message = co_await rx.recv()) sum += *message;
      co_return sum;
    });
    const auto sent = co_await under_test(send_batch(std::move(ends.first), 3));
    const int received = co_await receiving;
    CHECK(received == (sent ? 7 : 4));
    CHECK(ends.second.capacity() == 3);
  });
}

TEST_CASE("a cancelled wait_for leaves unseen the value that it waited for") {
  explore_cancelled([]() -> Task<> {
    auto ends = watch(0);
    spawn([tx = std::move(ends.first)]() -> Task<> {
      for (int i = 0; i < 3; ++i) {
        co_await sleep(1ms);
        tx.send_modify([](int& number) { ++number; });
      }
    });
    auto last = co_await under_test(ends.second.wait_for([](int number) { return number == 3; }));
    while (!last || last->value() != 3) last = co_await ends.second.changed();
    CHECK(!ends.second.has_changed());
  });
}

Task<> hold_until_closed(Semaphore& semaphore) {
  try {
    for (;;) {
      Semaphore::Permit permit = co_await semaphore.acquire();
      permit.merge(co_await semaphore.acquire());
      co_await sleep(1ms);
    }
  } catch (const std::system_error& error) {
    CHECK(error.code() == Errc::closed);
  }
}

TEST_CASE("an acquire that is cancelled as its semaphore closes loses no permit") {
  explore_cancelled([]() -> Task<> {
    Semaphore semaphore(3);
    auto other = spawn(hold_until_closed(semaphore));
    auto closing = spawn([&]() -> Task<> {
      co_await sleep(2ms);
      semaphore.close();
    });
    co_await under_test(hold_until_closed(semaphore));
    co_await other;
    co_await closing;
    CHECK(semaphore.available() == 3);
  });
}

Task<> write_then_read(RwLock<int>& lock) {
  auto writing = co_await lock.write();
  const int written = ++*writing;
  co_await yield_now();
  const auto reading = writing.downgrade();
  co_await yield_now();
  CHECK(*reading == written);
}

TEST_CASE("a writer that is cancelled before or after its downgrade leaves the lock free") {
  explore_cancelled([]() -> Task<> {
    RwLock<int> lock;
    auto other = spawn(write_then_read(lock));
    co_await under_test(write_then_read(lock));
    co_await other;
    CHECK(lock.try_write().has_value());
  });
}

TEST_CASE("set succeeds in the end exactly if the get_or_init beside it was cancelled or came too late") {
  explore_cancelled([]() -> Task<> {
    OnceCell<int> cell;
    auto setting = spawn([&]() -> Task<bool> {
      while (!cell.get()) {
        if (cell.set(1)) co_return true;
        co_await sleep(1ms);
      }
      co_return false;
    });
    const auto got = co_await under_test(cell.get_or_init([]() -> Task<int> {
      co_await sleep(2ms);
      co_return 2;
    }));
    const bool was_set = co_await setting;
    CHECK(*cell.get() == (was_set ? 1 : 2));
    CHECK((got ? &got->get() == cell.get() : was_set));
  });
}

}  // namespace
}  // namespace rouse::test
