// What the library's threads start with, and what is left when they end.
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <future>
#include <latch>
#include <memory>
#include <set>
#include <thread>
#include <vector>

#include <rouse/rouse.hpp>

#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

/// What a thread can inherit.
struct Inherited {
  static Inherited here() {
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    return {CPU_COUNT(&cpus),
            getpriority(PRIO_PROCESS, 0),
            sched_getscheduler(0),
            sigismember(&blocked, SIGUSR1) == 1,
            sigismember(&blocked, SIGUSR2) == 1,
            sigismember(&blocked, SIGSEGV) == 1};
  }
  bool operator==(const Inherited&) const = default;

  int cpus;
  int niceness;
  int policy;
  bool blocks_usr1;
  bool blocks_usr2;
  bool blocks_faults;
};

void block_signal(int number) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

void pin_and_block_usr2() {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
  block_signal(SIGUSR2);
}

/// Returns the timer thread's settings, as a waker that it calls sees them.
Inherited on_timer_thread() {
  struct Reporter {
    void wake() { found.set_value(Inherited::here()); }
    std::promise<Inherited> found;
  };
  const auto reporter = std::make_shared<Reporter>();
  std::future<Inherited> found = reporter->found.get_future();
  const Waker waker = make_waker(reporter);
  Context cx(waker);
  Sleep timer = sleep(1h);
  CHECK(timer.poll(cx).is_pending());
  timer.reset(0s);
  return found.get();
}

Inherited as_service_thread(Inherited settings) {
  settings.blocks_usr1 = settings.blocks_usr2 = true;
  return settings;
}

TEST_CASE(
    "the threads that a worker starts do not inherit its settings, even without the privilege to raise a priority") {
  const ChildResult child = run_in_child([] {
    constexpr uid_t nobody = 65534;
    if (geteuid() == 0) CHECK(setuid(nobody) == 0);
    block_signal(SIGUSR1);
    const Inherited program = Inherited::here();
    const std::size_t cpus = available_cpus();
    Runtime runtime({.workers = 1, .on_thread_start = [](std::size_t) {
                       pin_and_block_usr2();
                       CHECK(setpriority(PRIO_PROCESS, 0, 19) == 0);
                       const sched_param none{};
                       CHECK(sched_setscheduler(0, SCHED_BATCH, &none) == 0);
                     }});
    runtime.block_on(fiber([&] {
      CHECK(Inherited::here() != program);
      CHECK(available_cpus() == cpus);
      CHECK(wait(spawn_blocking(Inherited::here)) == program);
      CHECK(on_timer_thread() == as_service_thread(program));
      Runtime inner;
      CHECK(inner.workers() == cpus);
      CHECK(wait(inner.spawn(fiber(Inherited::here))) == program);
    }));
  });
  CHECK_MESSAGE(child.succeeded(), child.output);
}

TEST_CASE("process-wide threads get the main thread's settings, and a runtime's threads those of its creator") {
  const ChildResult child = run_in_child([] {
    block_signal(SIGUSR1);
    const Inherited program = Inherited::here();
    const std::size_t cpus = available_cpus();
    std::optional<Runtime> placed;
    Inherited maker{};
    std::jthread([&] {
      pin_and_block_usr2();
      CHECK(available_cpus() == cpus);
      CHECK(on_timer_thread() == as_service_thread(program));
      maker = Inherited::here();
      placed.emplace();
    }).join();
    CHECK(placed->block_on(spawn_blocking(Inherited::here)) == maker);

    // The main thread has left pthread_create() by the time that it lets `caller` go on.
    std::latch go(1);
    const std::jthread caller([&] {
      pin_and_block_usr2();
      go.wait();
      CHECK(block_on(spawn_blocking(Inherited::here)) == program);
    });
    go.count_down();
  });
  CHECK_MESSAGE(child.succeeded(), child.output);
}

TEST_CASE("in the child of a fork() in a blocking call, the forking thread is the main thread") {
  const ChildResult parent = run_in_child([] {
    CHECK(block_on(spawn_blocking([] {
            const pid_t child = fork();
            if (child == 0) {
              pin_and_block_usr2();
              CHECK(available_cpus() == 1);
              CHECK(Runtime().block_on(fiber(Inherited::here)) == Inherited::here());
              std::_Exit(EXIT_SUCCESS);
            }
            int status = -1;
            waitpid(child, &status, 0);
            return status;
          })) == 0);
  });
  CHECK_MESSAGE(parent.succeeded(), parent.output);
}

TEST_CASE("a stall report runs with the workers' signal mask") {
  auto [sender, receiver] = unbounded_channel<Inherited>();
  Runtime runtime({.workers = 1,
                   .on_stall = [reports = sender](const Stall&) { reports.try_send(Inherited::here()).value(); },
                   .stall_threshold = 1ms});
  runtime.block_on(fiber([reports = receiver] { eventually([&] { return reports.size() > 0; }); }));
  CHECK(*receiver.try_recv() == Inherited::here());
}

TEST_CASE("~Runtime returns after the thread_local objects of its blocking threads, retired ones too, are destroyed") {
  struct Log {
    ~Log() {
      std::this_thread::sleep_for(20ms);  // a runtime that did not wait would be gone by now
      token.reset();
    }
    Census::Token token;
  };
  for (const bool have_retired : {false, true}) {
    Census logs;
    {
      Runtime runtime({.workers = 1, .blocking_idle_time = have_retired ? 0h : 1h});
      std::latch all_started(3);
      const auto open_log = [&] {
        thread_local const Log log{logs.token()};
        all_started.arrive_and_wait();
      };
      runtime.block_on(join(spawn_blocking(open_log), spawn_blocking(open_log), spawn_blocking(abandonable, open_log)));
      if (have_retired) eventually([&] { return runtime.metrics().blocking.threads == 0; });
    }
    CHECK(logs.destroyed() == 3);
  }
}

TEST_CASE("after a spike, one call at a time lets nearly all blocking threads end") {
  constexpr int spike = 20;
  Runtime runtime({.workers = 1, .blocking_idle_time = 200ms});
  std::latch all_started(spike);
  runtime.block_on(for_each_concurrent(std::views::iota(0, spike), spike,
                                       [&](int) { return spawn_blocking([&] { all_started.arrive_and_wait(); }); }));
  // If the calls went to each thread in turn, every thread would get a call long before its idle time is up.
  std::set<pid_t> used;
  while (runtime.metrics().blocking.threads > 2) {
    used.insert(runtime.block_on(spawn_blocking(gettid)));
    std::this_thread::sleep_for(1ms);
  }
  CHECK(used.size() < spike / 2);
}

// Under AddressSanitizer the memory pool takes every block from operator new.
TEST_CASE("the blocks that ended threads leave free are used again, and their empty slabs are unmapped" *
          doctest::skip(under_asan)) {
  const ChildResult child = run_in_child([] {
    constexpr std::size_t size = 256;
    constexpr std::size_t blocks_in_a_burst = 5000;
    constexpr int threads = 8;
    std::vector<void*> kept;
    std::mutex keeping;
    const auto burst = [&](bool keeps_some, std::latch& all_allocated) {
      std::vector<void*> blocks(blocks_in_a_burst);
      for (void*& block : blocks) block = detail::pool_allocate(size);
      all_allocated.arrive_and_wait();
      const std::lock_guard guard(keeping);
      for (std::size_t i = 0; i < blocks.size(); ++i) {
        keeps_some&& i % 100 == 0 ? kept.push_back(blocks[i]) : detail::pool_free(blocks[i], size);
      }
    };
    const auto bursts_at_once = [&](bool keep_some) {
      std::latch all_allocated(threads);
      std::vector<std::jthread> all;
      while (all.size() < threads) all.emplace_back(burst, keep_some, std::ref(all_allocated));
    };
    bursts_at_once(false);
    CHECK(detail::pool_footprint() == 0);

    bursts_at_once(true);
    const std::size_t footprint = detail::pool_footprint();
    for (std::size_t i = 0; i < (threads - 1) * blocks_in_a_burst; ++i) kept.push_back(detail::pool_allocate(size));
    CHECK(detail::pool_footprint() == footprint);
  });
  CHECK_MESSAGE(child.succeeded(), child.output);
}

}  // namespace
}  // namespace rouse::test
