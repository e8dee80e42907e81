// Many callers at once: first polled by hand in seeded random steps, then as real tasks on each executor.
#include <algorithm>
#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include <rouse/rouse.hpp>

#include "support/executors.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

/// Stands for one task with one call, in the two tests with random steps.
template <class F>
struct Caller {
  void start(F&& call) {
    future.emplace(std::move(call));
    wakes_seen = -1;
  }
  bool is_due() const { return future && poller.wakes() != wakes_seen; }
  std::optional<OutputOf<F>> poll() {
    if (!future) return std::nullopt;
    wakes_seen = poller.wakes();
    auto answer = poller.poll(*future);
    if (answer.is_pending()) return std::nullopt;
    future.reset();
    return answer.take();
  }

  Poller poller;
  std::optional<F> future;
  int wakes_seen = 0;
};

TEST_CASE("random acquires, cancellations and expiries neither lose nor double a permit or a wake") {
  constexpr std::size_t total = 5;
  for (int seed = 0; seed < scaled(1000); ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    ManualClock clock;
    Semaphore semaphore(total);
    std::deque<Semaphore::Permit> held;
    std::vector<Caller<Semaphore::Acquire>> callers(6);
    std::vector<std::size_t> wants(callers.size());
    const auto keep = [&](std::optional<Semaphore::Permit> permit) {
      if (permit) held.push_back(std::move(*permit));
    };

    for (int step = 0; step < 1000; ++step) {
      const std::size_t who = random() % callers.size();
      auto& caller = callers[who];
      const auto choice = random() % 32;
      if (choice < 6) {
        if (!caller.future) caller.start(semaphore.acquire(wants[who] = 1 + random() % total));
      } else if (choice < 12) {
        keep(caller.poll());
      } else if (choice < 21) {
        if (!held.empty()) held.pop_front();
      } else if (choice < 28) {
        keep(semaphore.try_acquire());
      } else if (choice == 28) {
        caller.future.reset();
      } else if (choice == 29) {
        clock.advance(10ms);
      } else {
        // Once every wake has been answered, only a reservation, which has a timer, may hold up a request that fits.
        for (auto due = callers.begin(); due != callers.end();
             due = std::ranges::find_if(callers, &Caller<Semaphore::Acquire>::is_due)) {
          keep(due->poll());
        }
        for (std::size_t i = 0; i < callers.size(); ++i) {
          if (callers[i].future && clock.armed() == 0) REQUIRE(wants[i] > semaphore.available());
        }
      }
      std::size_t owned = 0;
      for (const Semaphore::Permit& permit : held) owned += permit.count();
      REQUIRE(owned + semaphore.available() == total);
    }

    held.clear();
    for (std::size_t round = 0; round <= callers.size(); ++round) {
      for (auto& caller : callers) {
        if (caller.is_due()) caller.poll();
      }
    }
    for (const auto& caller : callers) REQUIRE(!caller.future);
    REQUIRE(semaphore.try_acquire(total).has_value());
    REQUIRE(clock.armed() == 0);
  }
}

TEST_CASE("under random sends, receives, cancellations and expiries a channel is a queue of the sends that finished") {
  for (int seed = 0; seed < scaled(1000); ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    ManualClock clock;
    const std::size_t capacity = 1 + random() % 4;
    auto [tx, rx] = channel<int>(capacity);
    std::deque<int> expected;
    std::vector<Caller<Sender<int>::Send>> senders(3);
    std::vector<Caller<Receiver<int>::Recv>> receivers(3);
    std::vector<int> offered(senders.size());
    const auto poll_sender = [&](std::size_t who) {
      if (senders[who].poll()) expected.push_back(offered[who]);
    };
    const auto poll_receiver = [&](std::size_t who) {
      const std::optional<std::optional<int>> answer = receivers[who].poll();
      if (!answer) return;
      REQUIRE(!expected.empty());
      REQUIRE(answer->value() == expected.front());
      expected.pop_front();
    };

    for (int step = 0; step < 1000; ++step) {
      const std::size_t who = random() % senders.size();
      const auto choice = random() % 16;
      if (choice < 6) {
        if (!senders[who].future) senders[who].start(tx.send(offered[who] = step));
        poll_sender(who);
      } else if (choice < 12) {
        if (!receivers[who].future) receivers[who].start(rx.recv());
        poll_receiver(who);
      } else if (choice == 12) {
        senders[who].future.reset();
      } else if (choice == 13) {
        receivers[who].future.reset();
      } else if (choice == 14) {
        clock.advance(10ms);
      } else {
        for (std::size_t i = 0; i < 10 * senders.size(); ++i) {  // enough turns for all six to finish
          if (senders[i % 3].is_due()) poll_sender(i % 3);
          if (receivers[i % 3].is_due()) poll_receiver(i % 3);
        }
        for (const auto& sender : senders) REQUIRE((!sender.future || expected.size() == capacity));
        for (const auto& receiver : receivers) REQUIRE((!receiver.future || expected.empty()));
      }
      REQUIRE(rx.size() == expected.size());
      REQUIRE(expected.size() <= capacity);
    }
  }
}

/// Gives the future's result, unless a random timer comes first. The timer is polled first, so that the future is also
/// cancelled before its first poll, and when it has been woken.
template <class F>
auto or_give_up(std::mt19937& random, F future) {
  return select_biased(sleep(std::chrono::microseconds(random() % 4 * 20)), std::move(future));
}

TEST_CASE("with random cancellation each message arrives once, and each producer's in order") {
  static constexpr int producers = 3;
  static constexpr int each = scaled(5000);
  on_each_executor([](Executor& executor) {
    std::vector<std::atomic<int>> arrivals(std::size_t{producers} * each);
    auto ends = channel<std::unique_ptr<int>>(4);
    for (int who = 0; who < producers; ++who) {
      executor.start([who, tx = ends.first]() -> Task<> {
        std::mt19937 random(who);
        for (int id = who * each; id < (who + 1) * each;) {
          if (random() % 2 == 0) {
            auto sent = co_await or_give_up(random, tx.send(std::make_unique<int>(id)));
            id += int{sent.index() == 1};
          } else {
            auto room = co_await or_give_up(random, tx.reserve());
            if (room.index() == 1) std::get<1>(room)->send(std::make_unique<int>(id++)).value();
          }
        }
      });
      executor.start([who, &arrivals, rx = ends.second]() -> Task<> {
        std::mt19937 random(producers + who);
        std::vector<int> latest(producers, -1);
        for (std::vector<std::unique_ptr<int>> batch;; batch.clear()) {
          if (random() % 2 == 0) {
            auto one = co_await or_give_up(random, rx.recv());
            if (one.index() == 0) continue;
            if (std::get<1>(one)) batch.push_back(std::move(*std::get<1>(one)));
          } else {
            auto count = co_await or_give_up(random, rx.recv_many(batch, 3));
            if (count.index() == 0) continue;
          }
          if (batch.empty()) break;
          for (const auto& id : batch) {
            ++arrivals[*id];
            CHECK(std::exchange(latest[*id / each], *id) < *id);
          }
        }
      });
    }
    ends = {};
    executor.join();
    CHECK(std::ranges::count(arrivals, 1, [](const auto& times) { return times.load(); }) == producers * each);
  });
}

TEST_CASE("with random cancellation the locks exclude, and a semaphore ends with all its permits") {
  static constexpr int rounds = scaled(2500);
  on_each_executor([](Executor& executor) {
    Mutex<int> counter(0);
    RwLock<int> even(0);
    Semaphore semaphore(4);
    std::atomic<int> locked = 0;
    std::atomic<std::size_t> in_use = 0;
    for (int who = 0; who < 4; ++who) {
      executor.start([&, who]() -> Task<> {
        std::mt19937 random(who);
        for (int round = 0; round < rounds; ++round) {
          if (auto got = co_await or_give_up(random, counter.lock()); got.index() == 1) {
            const int before = *std::get<1>(got);
            co_await yield_now();
            *std::get<1>(got) = before + 1;
            ++locked;
          }
          if (auto got = co_await or_give_up(random, semaphore.acquire(1 + random() % 4)); got.index() == 1) {
            CHECK((in_use += std::get<1>(got).count()) <= 4);
            co_await yield_now();
            in_use -= std::get<1>(got).count();
          }
          if (who == 0) {
            const auto writer = co_await even.write();
            ++*writer;
            co_await yield_now();
            ++*writer;
          } else if (auto got = co_await or_give_up(random, even.read()); got.index() == 1) {
            co_await yield_now();
            CHECK(*std::get<1>(got) % 2 == 0);
          }
        }
      });
    }
    executor.join();
    CHECK(*counter.try_lock().value() == locked);
    CHECK(*even.try_write().value() == 2 * rounds);
    CHECK(semaphore.available() == 4);
  });
}

TEST_CASE("among many readers on several workers, a rare writer has the lock to itself") {
  static constexpr int rounds = scaled(100'000);
  static constexpr int reads_for_each_write = 500;
  RwLock<int> even(0);
  std::atomic<int> odd_reads = 0;
  const auto use = [&]() -> Task<> {
    for (int round = 0; round < rounds; ++round) {
      if (round % reads_for_each_write == 0) {
        const auto writer = co_await even.write();
        ++*writer;
        co_await yield_now();
        ++*writer;
      }
      const auto reader = co_await even.read();
      if (round % 64 == 0) co_await yield_now();  // The guard may move to another CPU.
      if (*reader % 2 != 0) ++odd_reads;
    }
  };
  Runtime runtime({.workers = 4});
  for (int task = 0; task < 8; ++task) runtime.spawn(use());
  runtime.run();
  CHECK(odd_reads == 0);
  CHECK(*even.try_write().value() == 8 * 2 * rounds / reads_for_each_write);
}

TEST_CASE("a task that loops over something always ready lets a timer and another task run") {
  on_each_executor([](Executor& executor) {
    Event stop;
    Mutex<> free_lock;
    auto ends = channel<int>(1);
    executor.start([&]() -> Task<> {
      while (!stop.is_set()) {
        const auto guard = co_await free_lock.lock();
      }
    });
    executor.start([&]() -> Task<> {
      for (int i = 0; !stop.is_set(); i ^= 1) {
        ends.first.try_send(i).value();
        const std::optional<int> got = co_await ends.second.recv();
        if (got != i) FAIL_CHECK("a message was changed");
      }
    });
    executor.start([&]() -> Task<> {
      co_await sleep(1ms);
      stop.set();
    });
    executor.join();
    CHECK(ends.second.size() == 0);
  });
}

TEST_CASE("a task that keeps a half-awaited lock() can lock the same mutex again") {
  on_each_executor([](Executor& executor) {
    executor.start([]() -> Task<> {
      for (const bool queued_behind_it : {false, true}) {
        Mutex<int> mutex(0);
        auto held = co_await mutex.lock();
        auto abandoned = mutex.lock();
        auto second = mutex.lock();
        const auto first_try = co_await timeout(0ms, borrow(abandoned));
        CHECK(first_try.error() == Errc::elapsed);
        const auto unlock = [&]() -> Task<> { co_return held.unlock(); };
        if (queued_behind_it) {
          const auto both = co_await join(borrow(second), unlock());
        }
        held.unlock();
        for (int i = 0; i < 200; ++i) {  // often enough for `abandoned` to get a reservation
          const auto guard = co_await mutex.lock();
          ++*guard;
        }
        const auto at_last = co_await abandoned;
        CHECK(*at_last == 200);
      }
    });
  });
}

TEST_CASE("a guard is released by the task that it was sent to") {
  on_each_executor([](Executor& executor) {
    Mutex<int> mutex(0);
    auto ends = oneshot<Mutex<int>::Guard>();
    executor.start([&]() -> Task<> {
      auto guard = co_await mutex.lock();
      ends.first.send(std::move(guard)).value();
      const auto again = co_await mutex.lock();
      CHECK(*again == 1);
    });
    executor.start([&]() -> Task<> {
      const auto guard = co_await ends.second;
      ++*guard.value();
    });
    executor.join();
  });
}

TEST_CASE("tasks share one initialisation, keep step at a barrier, and follow a broadcast, a watch and a Notify") {
  static constexpr int parties = 3;
  static constexpr int rounds = scaled(1000);
  on_each_executor([](Executor& executor) {
    OnceCell<int> cell;
    Barrier barrier(parties);
    Notify notify;
    std::atomic<int> callers = 0;
    std::atomic<int> runs = 0;
    std::atomic<int> leaders = 0;
    auto broadcaster = broadcast<int>(2);
    auto progress = watch(0);
    for (int who = 0; who < parties; ++who) {
      executor.start([&, receiver = broadcaster.second]() mutable -> Task<> {
        const auto make = [&]() -> Task<int> {
          const int run = ++runs;
          while (callers < parties) co_await yield_now();  // so that the other callers find this work under way
          co_return run;
        };
        ++callers;
        const int made = co_await cell.get_or_init(make);
        CHECK(made == 1);
        for (int round = 1; round <= rounds; ++round) {
          const bool leads = co_await barrier.wait();
          if (leads) {
            progress.first.send(++leaders).value();
            notify.notify_all();
            broadcaster.first.send(round).value();
          }
          const Result<int> got = co_await receiver.recv();
          CHECK(got.value() == round);
        }
      });
    }
    executor.start([&]() -> Task<> {
      for (int seen = 0; seen < rounds;) {
        const Result<int> latest = co_await progress.second.changed();
        CHECK(std::exchange(seen, latest.value()) < latest.value());
      }
    });
    executor.start([&]() -> Task<> {
      for (;;) {
        auto notified = notify.wait();
        if (leaders == rounds) break;
        co_await notified;
      }
    });
    executor.join();
    CHECK(leaders == rounds);
  });
}

}  // namespace
}  // namespace rouse::test
