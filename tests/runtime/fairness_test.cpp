// How long ready work waits beside other work. The waits are counted in polls that are each longer than a tick, so a
// slow machine does not change the counts.
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <latch>
#include <thread>
#include <vector>

#include <rouse/rouse.hpp>

#include "runtime/load.hpp"
#include "support/resting.hpp"
#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

/// The ways in which a task becomes ready.
enum class Source { timer, socket, outside_wake, wake, spawn };
constexpr std::array all_sources{Source::timer, Source::socket, Source::outside_wake, Source::wake, Source::spawn};

/// A task that calls `then` once it has been made ready through one source.
class Trigger {
 public:
  Trigger(Source source, std::function<void()> then, Group group = {})
      : source_(source), then_(std::move(then)), group_(std::move(group)) {}

  /// Ends once the task waits.
  Task<> prepare() {
    if (source_ == Source::spawn) co_return;
    task_ = spawn(wait_and_call(), {.group = group_});
    while (!is_waiting_) co_await yield_now();
  }

  void pull() {
    if (source_ == Source::timer) timer_.reset(0s);
    if (source_ == Source::socket) CHECK(write(sockets_.second.native_handle(), "x", 1) == 1);
    if (source_ == Source::outside_wake) std::jthread([&] { event_.set(); }).join();
    if (source_ == Source::wake) event_.set();
    if (source_ == Source::spawn) task_ = spawn(wait_and_call(), {.group = group_});
  }

  JoinHandle<>& task() { return task_; }

 private:
  Task<> wait_and_call() {
    Task<> wait = wait_for_source();
    auto announced = poll_fn([&](Context& cx) {
      Poll<> answer = wait.poll(cx);
      is_waiting_ = true;
      return answer;
    });
    co_await announced;
    then_();
  }

  Task<> wait_for_source() {
    std::array<char, 1> byte{};
    if (source_ == Source::timer) co_await timer_;
    if (source_ == Source::socket) (co_await sockets_.first.read(byte)).value();
    if (source_ == Source::outside_wake || source_ == Source::wake) co_await event_.wait();
  }

  const Source source_;
  const std::function<void()> then_;
  const Group group_;
  Sleep timer_ = sleep(1h);
  std::pair<UnixStream, UnixStream> sockets_ = *UnixStream::pair();
  Event event_;
  std::atomic<bool> is_waiting_ = false;
  JoinHandle<> task_;
};

/// How many more polls of the load begin before a task that one of them has made ready.
Task<long> polls_waited(Load& load, Source source, std::function<void()> before_pull = [] {}, Group group = {}) {
  long pulled_at = 0;
  long ran_at = 0;
  Event ran;
  Trigger trigger(
      source,
      [&] {
        ran_at = load.polls;
        ran.set();
      },
      group);
  co_await trigger.prepare();
  load.action = [&] {
    before_pull();
    pulled_at = load.polls;
    trigger.pull();
  };
  co_await ran.wait();
  co_await trigger.task();
  co_return ran_at - pulled_at;
}

TEST_CASE("a task that becomes ready goes ahead of slow tasks that yield, however many there are") {
  for (const int yielders : {1, 8, 300}) {
    Load load;
    Runtime runtime({.workers = 1});
    runtime.block_on([&]() -> Task<> {
      load.spawn_yielders(yielders);
      for (const Source source : all_sources) {
        CAPTURE(yielders);
        CAPTURE(source);
        const long waited = co_await polls_waited(load, source);
        // A head start may have run out, or the timer thread may have the timer in its hands.
        CHECK(waited <= (source == Source::timer ? 100 : 1));
      }
    });
  }
}

TEST_CASE("a timer, a socket and an outside thread go ahead of a backlog of spawned tasks") {
  for (const Source source : {Source::timer, Source::socket, Source::outside_wake}) {
    CAPTURE(source);
    Load load;
    Runtime runtime({.workers = 1});
    const auto spawn_backlog = [&] { load.spawn_yielders(2000); };
    runtime.block_on([&]() -> Task<> {
      load.spawn_yielders(1);
      Task<long> measure = polls_waited(load, source, spawn_backlog);
      const long waited = co_await measure;
      CHECK(waited <= 100);
      load.is_slow = false;
    });
  }
}

TEST_CASE("a core notices when quick polls turn into slow ones") {
  Load load{.poll_length = 20ms, .is_slow = false};
  Runtime runtime({.workers = 1});
  runtime.block_on([&]() -> Task<> {
    load.spawn_yielders(4);
    for (int round = 0; round < 5; ++round) {
      load.is_slow = false;
      for (int turn = 0; turn < 5000; ++turn) co_await yield_now();
      const auto slow_down = [&] { load.is_slow = true; };
      Task<long> measure = polls_waited(load, Source::socket, slow_down);
      const long waited = co_await measure;
      CHECK(waited <= 20);  // A count of polls that suited the quick ones would give hundreds.
    }
    load.is_slow = false;
  });
}

TEST_CASE("thousands of due timers and of outside spawns get their turns beside hundreds of tasks that yield") {
  static constexpr int many = 5000;
  Load load;
  Runtime runtime({.workers = 1});
  runtime.block_on([&]() -> Task<> {
    std::vector<Sleep> timers;
    int left = 2 * many;
    long polls_at_end = 0;
    const auto finish = [&]() -> Task<> {
      if (--left == 0) polls_at_end = load.polls;
      co_return;
    };
    timers.reserve(many);
    const auto wait_for = [&](Sleep& timer) -> Task<> {
      co_await timer;
      co_await finish();
    };
    while (timers.size() < many) spawn(wait_for(timers.emplace_back(sleep(1h))));
    load.spawn_yielders(300);
    co_await yield_now();

    const long before = load.polls;
    for (Sleep& timer : timers) timer.reset(0s);
    std::jthread([&] {
      for (int count = 0; count < many; ++count) runtime.spawn(finish());
    }).join();
    while (left > 0) co_await yield_now();
    CHECK(polls_at_end - before < many);
  });
}

TEST_CASE("a flood from outside starves neither a task that yields, nor a spawned task, a timer or a socket") {
  std::atomic<int> queued = 0;
  Runtime runtime({.workers = 1});
  const std::jthread flood([&](const std::stop_token& stop) {
    // Each task lasts until more have come, so the injection queue is never empty.
    while (!stop.stop_requested()) {
      for (; queued < 2000; ++queued) {
        runtime.spawn([&]() -> Task<> {
          while (queued < 1000 && !stop.stop_requested()) std::this_thread::yield();
          --queued;
          co_return;
        });
      }
      std::this_thread::yield();
    }
    runtime.run();
  });
  Load load{.is_slow = false};
  runtime.block_on([&]() -> Task<> {
    JoinHandle<> yielder = spawn(load.yielder());
    for (const Source source : all_sources) co_await polls_waited(load, source);
    co_await poll_fn([&](Context& cx) { return yielder.poll_cancel(cx); });
  });
  CHECK(load.polls >= std::ssize(all_sources));
}

TEST_CASE("a flood from outside does not starve a socket on a worker that has nothing else to run") {
  std::atomic<bool> has_read = false;
  Runtime runtime({.workers = 1});
  Trigger trigger(Source::socket, [&] { has_read = true; });
  runtime.block_on(trigger.prepare());
  block_until_threads_rest("rouse-");
  // Each task has another thread spawn the next, so the injection queue is never empty.
  int tasks = 0;
  const std::function<Task<>()> flood = [&]() -> Task<> {
    if (++tasks == 3) trigger.pull();
    if (!has_read) std::jthread([&] { runtime.spawn(flood()); }).join();
    co_return;
  };
  runtime.spawn(flood());
  runtime.run();
  CHECK(tasks < 100);
}

TEST_CASE("work behind a stuck worker moves to a peer that gets all its own work from outside") {
  std::latch ran(1);
  std::atomic<bool> has_begun = false;
  Runtime runtime({.workers = 2});
  const std::function<Task<>()> chain = [&]() -> Task<> {
    has_begun = true;
    if (!ran.try_wait()) std::jthread([&] { runtime.spawn(chain()); }).join();
    co_return;
  };
  runtime.block_on([&]() -> Task<> {
    std::jthread([&] { runtime.spawn(chain()); }).join();
    eventually([&] { return has_begun.load(); });
    spawn([&]() -> Task<> {
      ran.count_down();
      co_return;
    });
    ran.wait();
    co_return;
  });
  runtime.run();
  CHECK(runtime.metrics().tasks_alive == 0);
}

TEST_CASE("a peer takes over from a worker that is stuck in a callback between two polls") {
  const Gate gate;
  const Gate end;
  std::latch ran(1);
  Runtime runtime({.workers = 2});
  runtime.spawn([&]() -> Task<> {
    co_await gate.wait();
    ran.count_down();
  });
  JoinHandle<> task = runtime.spawn(end.wait());
  task.on_done([&] {
    gate.open();
    ran.wait();
  });
  block_until_threads_rest("rouse-");
  end.open();
  runtime.run();
  CHECK(gate.polls() == 2);
}

TEST_CASE("a core notices when quick polls turn into ones that end in yield_if_due") {
  Runtime runtime({.workers = 1});
  runtime.block_on([&]() -> Task<> {
    for (int round = 0; round < 10; ++round) {
      bool has_read = false;
      Trigger trigger(Source::socket, [&] { has_read = true; });
      co_await trigger.prepare();
      for (int turn = 0; turn < 20'000; ++turn) co_await yield_now();
      trigger.pull();
      const auto polls = [&] { return runtime.metrics().workers.at(0).polls; };
      const std::uint64_t before = polls();
      while (!has_read) co_await yield_if_due();
      CHECK(polls() - before <= 5);
    }
  });
}

TEST_CASE("yield_now lets every task that was queued run first, even when those tasks have used up their head start") {
  Runtime runtime({.workers = 1});
  runtime.block_on([]() -> Task<> {
    int ran = 0;
    const auto slow = [&]() -> Task<> {
      std::this_thread::sleep_for(slow_poll);
      ++ran;
      co_return;
    };
    for (int round = 1; round <= 3; ++round) {
      for (int count = 0; count < 20; ++count) spawn(slow);
      co_await yield_now();
      CHECK(ran == 20 * round);
    }
  });
}

TEST_CASE("work behind a stuck worker moves to a peer, whether that peer is idle or busy") {
  for (const int busy_tasks : {0, 1, 50}) {
    for (const bool in_other_group : {false, true}) {
      Load load{.is_slow = false};
      Runtime runtime({.workers = 2});
      const Group group = in_other_group ? runtime.group({.shares = 100}) : Group();
      runtime.block_on([&]() -> Task<> {
        load.spawn_yielders(busy_tasks);
        for (const Source source : all_sources) {
          std::latch ran(1);
          Trigger trigger(source, [&] { ran.count_down(); }, group);
          co_await trigger.prepare();
          trigger.pull();
          ran.wait();
          co_await trigger.task();
        }

        std::latch fork_ran(1);
        const auto stuck = [&]() -> Task<> {
          fork_ran.wait();
          co_return;
        };
        const auto fork = [&]() -> Task<> {
          fork_ran.count_down();
          co_return;
        };
        co_await parallel(stuck(), fork());
      });
      CHECK(runtime.metrics().tasks_alive == static_cast<std::uint64_t>(busy_tasks));
    }
  }
}

TEST_CASE("the timer thread fires the timers of a busy worker that gets stuck, and of one that has gone") {
  struct CountsDown {
    void wake() const { latch.count_down(); }
    std::latch& latch;
  };
  std::latch while_stuck(1);
  std::latch after_the_end(1);
  const Waker first = make_waker(std::make_shared<CountsDown>(CountsDown{while_stuck}));
  const Waker second = make_waker(std::make_shared<CountsDown>(CountsDown{after_the_end}));
  Sleep outlives = sleep(1h);
  {
    Runtime runtime({.workers = 1});
    runtime.block_on([&]() -> Task<> {
      Context outliving_cx(second);
      CHECK(outlives.poll(outliving_cx).is_pending());
      std::this_thread::sleep_for(slow_poll);
      co_await yield_now();  // The worker is busy now, and so has taken its timers over.
      Sleep timer = sleep(1h);
      Context cx(first);
      CHECK(timer.poll(cx).is_pending());
      timer.reset(1ms);
      while_stuck.wait();
    });
  }
  outlives.reset(1ms);
  after_the_end.wait();
}

TEST_CASE("two slow stages that are joined by a channel of capacity 1 overlap on two workers") {
  static constexpr int items = 400;
  std::atomic<int> in_stage = 0;
  std::atomic<int> overlaps = 0;
  const auto stage = [&] {
    if (++in_stage == 2) ++overlaps;
    std::this_thread::sleep_for(slow_poll);
    --in_stage;
  };
  Runtime runtime({.workers = 2});
  runtime.block_on([&]() -> Task<> {
    auto [sender, receiver] = channel<int>(1);
    const auto produce = [&](Sender<int> out) -> Task<> {
      for (int item = 0; item < items; ++item) {
        stage();
        (co_await out.send(item)).value();
      }
    };
    JoinHandle<> producer = spawn(produce(std::move(sender)));
    for (int item = 0; item < items; ++item) {
      const std::optional<int> received = co_await receiver.recv();
      CHECK(received == item);
      stage();
    }
    co_await producer;
  });
  CHECK(overlaps > items / 4);
}

}  // namespace
}  // namespace rouse::test
