#include <optional>
#include <thread>

#include "workloads/workloads.hpp"

namespace workloads {
namespace {

using namespace std::chrono_literals;
using Sender = rouse::Sender<std::uint64_t>;
using Receiver = rouse::Receiver<std::uint64_t>;

rouse::Task<> answer_pings(Receiver pings, Sender pongs) {
  for (;;) {
    const std::optional<std::uint64_t> ping = co_await pings.recv();
    if (!ping) co_return;
    (co_await pongs.send(*ping + 1)).value();
  }
}

rouse::Task<std::uint64_t> play_ping_pong(std::uint64_t round_trips) {
  auto pings = rouse::channel<std::uint64_t>(1);
  auto pongs = rouse::channel<std::uint64_t>(1);
  rouse::spawn(answer_pings(std::move(pings.second), std::move(pongs.first)));
  std::uint64_t value = 0;
  for (std::uint64_t i = 0; i < round_trips; ++i) {
    (co_await pings.first.send(value)).value();
    value = (co_await pongs.second.recv()).value();
  }
  co_return value;
}

rouse::Task<> produce(Sender numbers, std::uint64_t count) {
  for (std::uint64_t i = 0; i < count; ++i) (co_await numbers.send(i)).value();
}

rouse::Task<std::uint64_t> add_up(Receiver numbers) {
  for (std::uint64_t sum = 0;;) {
    const std::optional<std::uint64_t> number = co_await numbers.recv();
    if (!number) co_return sum;
    sum += *number;
  }
}

rouse::Task<std::uint64_t> produce_and_add_up(std::uint64_t producers, std::uint64_t count) {
  auto numbers = rouse::channel<std::uint64_t>(1024);
  for (std::uint64_t i = 0; i < producers; ++i) rouse::spawn(produce(numbers.first, count));
  numbers.first = {};
  co_return co_await add_up(std::move(numbers.second));
}

rouse::Task<std::uint64_t> increment(rouse::Mutex<std::uint64_t>& counter, std::uint64_t times) {
  for (std::uint64_t i = 0; i < times; ++i) {
    const auto guard = co_await counter.lock();
    ++*guard;
  }
  co_return 0;
}

rouse::Task<std::uint64_t> increment_together(std::uint64_t tasks, std::uint64_t times) {
  rouse::Mutex<std::uint64_t> counter(0);
  co_await fan_out(tasks, [&counter, times](std::uint64_t) { return increment(counter, times); });
  const auto guard = co_await counter.lock();
  co_return *guard;
}

}  // namespace

Measurement ping_pong(rouse::Runtime& runtime, std::uint64_t pairs, std::uint64_t round_trips) {
  return timed(runtime, pairs * round_trips,
               fan_out(pairs, [round_trips](std::uint64_t) { return play_ping_pong(round_trips); }));
}

Measurement channel(rouse::Runtime& runtime, std::uint64_t producers, std::uint64_t messages) {
  return timed(runtime, producers * messages, produce_and_add_up(producers, messages));
}

Measurement mutex(rouse::Runtime& runtime, std::uint64_t tasks, std::uint64_t locks) {
  return timed(runtime, tasks * locks, increment_together(tasks, locks));
}

Measurement trickle(rouse::Runtime& runtime, std::uint64_t messages) {
  auto [sender, receiver] = rouse::unbounded_channel<std::uint64_t>();
  rouse::JoinHandle<std::uint64_t> consumer = runtime.spawn(add_up(std::move(receiver)));
  const double before = process_cpu_nanoseconds();
  for (std::uint64_t i = 0; i < messages; ++i) {
    std::this_thread::sleep_for(1ms);
    sender.try_send(1U).value();
  }
  sender = {};
  const std::uint64_t sum = rouse::block_on(consumer);
  return {(process_cpu_nanoseconds() - before) / static_cast<double>(messages), sum};
}

}  // namespace workloads
