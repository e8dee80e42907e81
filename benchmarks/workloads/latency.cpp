#include <algorithm>
#include <random>

#include "workloads/workloads.hpp"

namespace workloads {
namespace {

using Time = std::chrono::steady_clock::time_point;

constexpr std::size_t listeners = 1024;

rouse::Task<std::vector<double>> serve_events(rouse::Receiver<Time> events, std::chrono::nanoseconds work) {
  for (std::vector<double> delays;;) {
    const std::optional<Time> due = co_await events.recv();
    if (!due) co_return delays;
    delays.push_back(nanoseconds_since(*due));
    spin_until(std::chrono::steady_clock::now() + work);
  }
}

}  // namespace

std::vector<double> wake_delays(rouse::Runtime& runtime, std::chrono::nanoseconds work, double events_a_second,
                                std::size_t events) {
  std::vector<rouse::Sender<Time>> senders;
  std::vector<rouse::JoinHandle<std::vector<double>>> tasks;
  while (tasks.size() < listeners) {
    auto [sender, receiver] = rouse::unbounded_channel<Time>();
    senders.push_back(std::move(sender));
    tasks.push_back(runtime.spawn(serve_events(std::move(receiver), work)));
  }

  std::mt19937_64 random(1);
  std::exponential_distribution<double> gap(events_a_second / 1e9);
  Time due = std::chrono::steady_clock::now() + std::chrono::milliseconds(10);
  for (std::size_t event = 0; event < events; ++event) {
    spin_until(due += std::chrono::nanoseconds(static_cast<std::int64_t>(gap(random))));
    senders[event % listeners].try_send(due).value();
  }
  senders.clear();

  std::vector<double> delays;
  for (const auto& own : rouse::block_on(rouse::join_all(std::move(tasks))))
    delays.insert(delays.end(), own.begin(), own.end());
  std::ranges::sort(delays);
  return delays;
}

}  // namespace workloads
