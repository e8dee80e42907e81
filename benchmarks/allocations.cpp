// Prints the bytes and the allocations of each primitive and of each operation on it, in the steady state.
#include <fmt/core.h>
#include <malloc.h>

#include <CLI/CLI.hpp>
#include <array>
#include <atomic>
#include <string_view>

#include <rouse/rouse.hpp>

namespace {

constinit std::atomic<std::size_t> malloc_calls = 0;
constinit std::atomic<std::size_t> malloc_bytes = 0;

void count_allocation(std::size_t size) {
  ++malloc_calls;
  malloc_bytes += size;
}

}  // namespace

// These take the place of glibc's functions, which operator new calls too.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void* __libc_malloc(std::size_t size);
extern "C" void* __libc_memalign(std::size_t alignment, std::size_t size);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void* malloc(std::size_t size) noexcept {
  count_allocation(size);
  return __libc_malloc(size);
}
extern "C" void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  count_allocation(size);
  return __libc_memalign(alignment, size);
}

namespace {

using namespace std::chrono_literals;
using rouse::Task;

/// This is a multiple of the number of messages in a block, in a channel and in a broadcast.
constexpr int repeats = 63 * 64;

/// Calls `step` to warm up, then again while it counts, and prints a row. `size` is that of the object or the future.
template <class Step>
Task<> measure(std::string_view name, std::size_t size, Step step) {
  std::size_t calls = 0;
  std::size_t bytes = 0;
  for (int i = -repeats; i < repeats; ++i) {
    if (i == 0) calls = malloc_calls, bytes = malloc_bytes;
    if constexpr (std::is_void_v<decltype(step())>) {
      step();
    } else {
      static_cast<void>(co_await step());
    }
  }
  const auto each = [](std::size_t total) { return static_cast<double>(total) / repeats; };
  fmt::print("{:<44}{:>6}{:>13.2f}{:>8.0f}\n", name, size, each(malloc_calls - calls), each(malloc_bytes - bytes));
}

template <class Make>
Task<> making(std::string_view name, Make make) {
  return measure(name, sizeof(make()), [make] { static_cast<void>(make()); });
}

template <class Call>
Task<> awaiting(std::string_view name, Call call) {
  return measure(name, sizeof(call()), call);
}

/// The future of `wait` has to wait, until `wake` is called.
template <class Wait, class Wake>
Task<> waking(std::string_view name, Wait wait, Wake wake) {
  const auto wake_now = [wake](rouse::Context&) -> rouse::Poll<> {
    wake();
    return rouse::ready;
  };
  return measure(name, sizeof(wait()), [=] { return rouse::join(wait(), rouse::poll_fn(wake_now)); });
}

using Large = std::array<char, 256>;
using Owning = std::shared_ptr<int>;

void measure_primitives(rouse::Runtime& runtime) {
  runtime.block_on(making("Mutex<>", [] { return rouse::Mutex<>(); }));
  runtime.block_on(making("RwLock<>", [] { return rouse::RwLock<>(); }));
  runtime.block_on(making("Semaphore", [] { return rouse::Semaphore(1); }));
  runtime.block_on(making("Notify", [] { return rouse::Notify(); }));
  runtime.block_on(making("Event", [] { return rouse::Event(); }));
  runtime.block_on(making("Barrier", [] { return rouse::Barrier(2); }));
  runtime.block_on(making("OnceCell<int>", [] { return rouse::OnceCell<int>(); }));
  runtime.block_on(making("oneshot<int>", [] { return rouse::oneshot<int>(); }));
  runtime.block_on(making("channel<int>", [] { return rouse::channel<int>(1024); }));
  runtime.block_on(making("broadcast<int>", [] { return rouse::broadcast<int>(1024); }));
  runtime.block_on(making("watch<int>", [] { return rouse::watch(0); }));
}

template <class T>
void measure_channel(rouse::Runtime& runtime, std::string_view name) {
  const auto ends = rouse::channel<T>(1);
  const auto receive = [&] { return ends.second.recv(); };
  runtime.block_on(
      waking(fmt::format("channel: recv waits for {}", name), receive, [&] { ends.first.try_send(T()).value(); }));
  ends.first.try_send(T()).value();
  const auto send = [&] { return ends.first.send(T()); };
  runtime.block_on(
      waking(fmt::format("channel: send of {} waits", name), send, [&] { ends.second.try_recv().value(); }));
}

template <class T>
void measure_broadcast(rouse::Runtime& runtime, std::string_view name) {
  auto ends = rouse::broadcast<T>(1024);
  const auto receive = [&] { return ends.second.recv(); };
  runtime.block_on(
      waking(fmt::format("broadcast: recv waits for {}", name), receive, [&] { ends.first.send(T()).value(); }));
}

void measure_messages(rouse::Runtime& runtime) {
  measure_channel<int>(runtime, "an int");
  measure_channel<Large>(runtime, "256 bytes");
  measure_broadcast<int>(runtime, "an int");
  measure_broadcast<Owning>(runtime, "a shared_ptr");
  auto watch = rouse::watch(0);
  runtime.block_on(
      waking("watch: changed", [&] { return watch.second.changed(); }, [&] { watch.first.send(1).value(); }));
  std::pair<rouse::OneshotSender<int>, rouse::OneshotReceiver<int>> reply;
  const auto new_reply = [&] { return (reply = rouse::oneshot<int>()).second.recv(); };
  runtime.block_on(waking("oneshot: make, recv and send", new_reply, [&] { reply.first.send(1).value(); }));
}

/// `wait` finds the lock taken by `take`.
template <class Take, class Wait>
Task<> contending(std::string_view name, Take take, Wait wait) {
  decltype(take()) held;
  co_await waking(name, [&] { return held = take(), wait(); }, [&] { held.reset(); });
}

void measure_locks(rouse::Runtime& runtime) {
  rouse::Mutex<> mutex;
  runtime.block_on(contending("Mutex: lock", [&] { return mutex.try_lock(); }, [&] { return mutex.lock(); }));
  rouse::RwLock<> lock;
  runtime.block_on(contending("RwLock: read", [&] { return lock.try_write(); }, [&] { return lock.read(); }));
  runtime.block_on(contending("RwLock: write", [&] { return lock.try_read(); }, [&] { return lock.write(); }));
  rouse::Semaphore slots(1);
  runtime.block_on(
      contending("Semaphore: acquire", [&] { return slots.try_acquire(); }, [&] { return slots.acquire(); }));
  rouse::Notify notify;
  runtime.block_on(waking("Notify: wait", [&] { return notify.wait(); }, [&] { notify.notify_one(); }));
  rouse::Event event;
  runtime.block_on(waking("Event: wait", [&] { return event.reset(), event.wait(); }, [&] { event.set(); }));
  rouse::Barrier barrier(3);
  const auto meet = [&] { return rouse::join(barrier.wait(), barrier.wait(), barrier.wait()); };
  runtime.block_on(measure("Barrier: three waits", sizeof(barrier.wait()), meet));
}

Task<int> give_one() { co_return 1; }

void measure_tasks(rouse::Runtime& runtime) {
  runtime.block_on(awaiting("yield_now", [] { return rouse::yield_now(); }));
  runtime.block_on(awaiting("sleep", [] { return rouse::sleep(10us); }));
  runtime.block_on(awaiting("timeout around a yield", [] { return rouse::timeout(1h, rouse::yield_now()); }));
  runtime.block_on(awaiting("call a Task", give_one));
  runtime.block_on(awaiting("spawn a Task and await it", [] { return rouse::spawn(give_one()); }));
  runtime.block_on(awaiting("spawn_blocking and await it", [] { return rouse::spawn_blocking([] { return 1; }); }));
}

}  // namespace

int main(int argc, char** argv) {
  bool without_pool = false;
  CLI::App app("Prints the size of each primitive and future, and how much each use asks of malloc.");
  app.add_flag("--without-pool", without_pool, "Send the pool's blocks to malloc, so that they are counted too");
  CLI11_PARSE(app, argc, argv);
  if (without_pool) rouse::detail::bypass_pool();

  fmt::print("{:<44}{:>6}{:>13}{:>8}\n", "", "size", "allocations", "bytes");
  rouse::Runtime runtime({.workers = 1});
  measure_primitives(runtime);
  measure_messages(runtime);
  measure_locks(runtime);
  measure_tasks(runtime);
}
