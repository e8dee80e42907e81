// The rules that every waiting call must follow, checked on each such call.
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <rouse/core/poll_fn.hpp>
#include <rouse/sync/barrier.hpp>
#include <rouse/sync/broadcast.hpp>
#include <rouse/sync/event.hpp>
#include <rouse/sync/mutex.hpp>
#include <rouse/sync/notify.hpp>
#include <rouse/sync/once_cell.hpp>
#include <rouse/sync/oneshot.hpp>
#include <rouse/sync/rw_lock.hpp>
#include <rouse/sync/watch.hpp>

#include "support/allocations.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

/// A future of any type, in one allocation. Its result is dropped.
class AnyCall {
 public:
  template <Future F>
  explicit AnyCall(F future) : future_(std::make_unique<ErasedAs<F>>(std::move(future))) {}

  Poll<void> poll(Context& cx) { return future_->is_ready(cx) ? Poll<void>(ready) : pending; }
  void describe(Inspector& inspector) const { future_->describe(inspector); }
  void cancel() { future_.reset(); }

 private:
  struct Erased {
    virtual ~Erased() = default;
    virtual bool is_ready(Context& cx) = 0;
    virtual void describe(Inspector& inspector) const = 0;
  };

  template <class F>
  struct ErasedAs final : Erased {
    explicit ErasedAs(F&& from) : future(std::move(from)) {}
    bool is_ready(Context& cx) override { return future.poll(cx).is_ready(); }
    void describe(Inspector& inspector) const override { rouse::describe(future, inspector); }
    F future;
  };

  std::unique_ptr<Erased> future_;
};

/// A primitive in a state in which `call` has to wait, until `release` lets at least one call through.
struct Blocked {
  std::function<AnyCall()> call;
  std::function<void()> release;
  std::string waits_for;
};

void for_each_waiting_call(const std::function<void(const Blocked&)>& test) {
  const ManualClock clock;  // the clock stands still, so no expiry can make up for a lost wake
  const auto check = [&](doctest::String name, const char* waits_for, auto call, std::function<void()> release) {
    CAPTURE(name);
    test({[&] { return AnyCall(call()); }, std::move(release), waits_for});
    CHECK(clock.armed() == 0);
  };

  Mutex<> mutex;
  auto guard = mutex.try_lock();
  check("lock", "a Mutex", [&] { return mutex.lock(); }, [&] { guard.reset(); });

  RwLock<> written;
  auto writer = written.try_write();
  check("read", "an RwLock", [&] { return written.read(); }, [&] { writer.reset(); });

  RwLock<> read;
  auto reader = read.try_read();
  check("write", "an RwLock", [&] { return read.write(); }, [&] { reader.reset(); });

  Semaphore semaphore(1, 3);
  check("acquire", "a Semaphore", [&] { return semaphore.acquire(3); }, [&] { semaphore.add_permits(2); });

  Event event;
  check("Event", "an Event", [&] { return event.wait(); }, [&] { event.set(); });

  Notify notify;
  check("notify_all", "a Notify", [&] { return notify.wait(); }, [&] { notify.notify_all(); });
  check("notify_one", "a Notify", [&] { return notify.wait(); }, [&] { notify.notify_one(); });

  for (const auto wake : {&Notify::notify_one, &Notify::notify_all}) {
    Notify changed;
    bool is_done = false;
    check(
        "wait_until", "a Notify", [&] { return changed.wait_until([&] { return is_done; }); },
        [&] {
          is_done = true;
          (changed.*wake)();
        });
  }

  Barrier barrier(4);
  check(
      "Barrier", "a Barrier", [&] { return barrier.wait(); },
      [&] {
        std::deque<Barrier::Wait> others;
        while (Poller().poll(others.emplace_back(barrier)).is_pending()) REQUIRE(others.size() < 4);
      });

  OnceCell<int> cell;
  AnyCall stuck(cell.get_or_init(poll_fn([](Context&) -> Poll<int> { return pending; })));
  CHECK(Poller().poll(stuck).is_pending());
  check(
      "get_or_init", "a OnceCell", [&] { return cell.get_or_init(poll_fn([](Context&) -> Poll<int> { return 1; })); },
      [&] { stuck.cancel(); });

  // Runs the test on a new channel, which is either full or empty.
  const auto on_channel = [&](const char* name, const char* waits_for, bool full, auto call, auto release) {
    auto ends = channel<int>(1);
    CHECK(ends.first.try_send(0).has_value());
    if (!full) CHECK(ends.second.try_recv().has_value());
    check(name, waits_for, [&] { return call(ends.first, ends.second); }, [&] { release(ends.first, ends.second); });
  };
  const auto put = [](auto& tx, auto&) { tx.try_send(1).value(); };
  const auto get = [](auto&, auto& rx) { rx.try_recv().value(); };
  const auto close = [](auto&, auto& rx) { rx.close(); };
  const auto send = [](auto& tx, auto&) { return tx.send(1); };
  const auto recv = [](auto&, auto& rx) { return rx.recv(); };
  std::vector<int> batch;
  batch.reserve(8);
  on_channel("recv", "a message", false, recv, put);
  on_channel("recv, closed", "a message", false, recv, close);
  on_channel("recv_many", "a message", false, [&](auto&, auto& rx) { return rx.recv_many(batch, 2); }, put);
  on_channel("send", "room in a channel", true, send, get);
  on_channel("send, closed", "room in a channel", true, send, close);
  on_channel("reserve", "room in a channel", true, [](auto& tx, auto&) { return tx.reserve(); }, get);
  on_channel("closed", "a channel's receivers to go", false, [](auto& tx, auto&) { return tx.closed(); }, close);

  auto roomy = channel<int>(2);
  std::optional<Result<Sender<int>::Permits>> all_room = roomy.first.try_reserve_many(2);
  check("reserve_many", "room in a channel", [&] { return roomy.first.reserve_many(2); }, [&] { all_room.reset(); });

  auto reply = oneshot<int>();
  check("oneshot", "a oneshot", [&] { return reply.second.recv(); }, [&] { reply.first.send(1).value(); });

  auto broadcaster = broadcast<int>(2);
  check(
      "broadcast", "a broadcast", [&] { return broadcaster.second.recv(); },
      [&] { broadcaster.first.send(1).value(); });
  check(
      "broadcast, closed", "a channel's receivers to go", [&] { return broadcaster.first.closed(); },
      [&] { broadcaster.second = {}; });

  auto setting = watch(0);
  check("watch", "a watched value", [&] { return setting.second.changed(); }, [&] { setting.first.send(1).value(); });

  auto level = watch(0);
  check(
      "wait_for", "a watched value", [&] { return level.second.wait_for([](int number) { return number == 1; }); },
      [&] { level.first.send_modify([](int& number) { ++number; }); });
}

TEST_CASE("a call that is cancelled unpolled, waiting or woken leaves everything to the next") {
  enum Stage { unpolled, waiting, woken };
  for (const Stage stage : {unpolled, waiting, woken}) {
    CAPTURE(stage);
    for_each_waiting_call([&](const Blocked& blocked) {
      Poller first_poller;
      Poller second_poller;
      AnyCall first = blocked.call();
      AnyCall second = blocked.call();
      if (stage != unpolled) CHECK(first_poller.poll(first).is_pending());
      CHECK(second_poller.poll(second).is_pending());
      if (stage != woken) first.cancel();
      CHECK(second_poller.wakes() == 0);
      blocked.release();
      first.cancel();
      CHECK(first_poller.wakes() == int{stage == woken});
      CHECK(first_poller.clones() == 0);
      CHECK(second_poller.wakes() == 1);
      CHECK(second_poller.poll(second).is_ready());
    });
  }
}

TEST_CASE("a waiting call says what it waits for, stays pending when polled again, and wakes only its latest waker") {
  for_each_waiting_call([](const Blocked& blocked) {
    Poller earlier;
    Poller later;
    AnyCall call = blocked.call();
    for (int i = 0; i < 5; ++i) CHECK(earlier.poll(call).is_pending());
    CHECK(earlier.clones() == 1);
    CHECK(later.poll(call).is_pending());
    CHECK(earlier.clones() == 0);
    CHECK(Description(call).entries == Strings{blocked.waits_for});
    blocked.release();
    CHECK(earlier.wakes() == 0);
    CHECK(later.wakes() == 1);
    CHECK(later.poll(call).is_ready());
  });
}

TEST_CASE("waiting and giving up allocate nothing") {
  for_each_waiting_call([](const Blocked& blocked) {
    Poller poller;
    const std::size_t before = allocations_on_this_thread();
    AnyCall first = blocked.call();
    AnyCall second = blocked.call();
    const bool both_wait = poller.poll(first).is_pending() && poller.poll(second).is_pending();
    first.cancel();
    second.cancel();
    const std::size_t allocated = allocations_on_this_thread() - before;
    CHECK(both_wait);
    CHECK(allocated == 2);  // the two AnyCalls, which shows that the count works
    blocked.release();
  });
}

TEST_CASE("a call that could be ready gives way once the budget is spent, and takes nothing") {
  for_each_waiting_call([](const Blocked& blocked) {
    Poller poller;
    AnyCall call = blocked.call();
    CHECK(poller.poll(call).is_pending());
    blocked.release();
    detail::PollState executor;
    Context cx(poller.waker(), &executor);
    CHECK(call.poll(cx).is_pending());
    CHECK(poller.wakes() == 2);
    executor.budget = 1;
    CHECK(call.poll(cx).is_ready());
    CHECK(executor.budget == 0);
  });
}

/// A waker's target that uses the primitive when it is woken and when it is destroyed. Either would deadlock under the
/// primitive's lock.
struct ReentrantWaker {
  ReentrantWaker(const Blocked& primitive, int& counter) : blocked(primitive), calls(counter) {}
  ~ReentrantWaker() { wake(); }

  void wake() const {
    AnyCall call = blocked.call();
    static_cast<void>(Poller().poll(call));
    ++calls;
  }

  const Blocked& blocked;
  int& calls;
};

TEST_CASE("no waker is called or destroyed under an internal lock") {
  for_each_waiting_call([](const Blocked& blocked) {
    int calls = 0;
    const auto poll_with_reentrant_waker = [&](AnyCall& call) {
      const Waker waker = make_waker(std::make_shared<ReentrantWaker>(blocked, calls));
      Context cx(waker);
      CHECK(call.poll(cx).is_pending());
    };
    AnyCall cancelled = blocked.call();
    poll_with_reentrant_waker(cancelled);
    cancelled.cancel();
    CHECK(calls == 1);

    AnyCall call = blocked.call();
    poll_with_reentrant_waker(call);
    poll_with_reentrant_waker(call);  // drops the previous waker
    CHECK(calls == 2);
    blocked.release();
    CHECK(calls == 4);
  });
}

TEST_CASE("a waker may destroy the primitive that calls it, and the other waiters are still woken") {
  struct Owner {
    void wake() {
      waits.clear();
      event.reset();
    }
    std::unique_ptr<Event> event = std::make_unique<Event>();
    std::deque<Event::Wait> waits;
  };
  const auto owner = std::make_shared<Owner>();
  const Waker waker = make_waker(owner);
  Context cx(waker);
  Poller others;
  CHECK(owner->waits.emplace_back(*owner->event).poll(cx).is_pending());
  for (int i = 0; i < 100; ++i) CHECK(others.poll(owner->waits.emplace_back(*owner->event)).is_pending());
  owner->event->set();
  CHECK((owner->event == nullptr));
  CHECK(others.wakes() == 100);
}

TEST_CASE("destroying a primitive under a waiter ends the program with the reason") {
  const ChildResult child = run_in_child([] {
    auto mutex = std::make_unique<Mutex<>>();
    [[maybe_unused]] const auto* never_released = new auto(mutex->try_lock());
    auto lock = mutex->lock();
    CHECK(Poller().poll(lock).is_pending());
    mutex.reset();
  });
  CHECK(child.aborted_with("destroyed while a future still waits on it"));
}

}  // namespace
}  // namespace rouse::test
