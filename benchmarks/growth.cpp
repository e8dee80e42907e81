// Shows that time and memory grow linearly: run it with two counts, and compare.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <ctime>
#include <map>

#include "workloads/workloads.hpp"

namespace {

using namespace std::chrono_literals;

rouse::Task<> hold_tasks(std::size_t count) {
  rouse::Event go;
  const auto wait_for_go = [&](std::uint64_t index) -> rouse::Task<std::uint64_t> {
    if (index + 1 == count) go.set();
    co_await go.wait();
    co_return 1;
  };
  co_await workloads::fan_out(count, wait_for_go);
}

rouse::Task<> hold_timers(std::size_t count) {
  std::vector<rouse::Sleep> timers;
  timers.reserve(count);
  co_await rouse::poll_fn([&](rouse::Context& cx) -> rouse::Poll<> {
    while (timers.size() < count)
      static_cast<void>(timers.emplace_back(1h + 1us * rouse::random(3'600'000'000)).poll(cx));
    return rouse::ready;
  });
}

rouse::Task<> hold_messages(std::size_t count) {
  auto ends = rouse::unbounded_channel<std::size_t>();
  for (std::size_t i = 0; i < count; ++i) (co_await ends.first.send(i)).value();
  for (std::size_t i = 0; i < count; ++i) (co_await ends.second.recv()).value();
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, rouse::Task<> (*)(std::size_t)> kinds{
      {"tasks", hold_tasks}, {"timers", hold_timers}, {"messages", hold_messages}};
  std::string kind;
  std::size_t count = 0;
  CLI::App app("Holds many tasks, timers or messages at once, and prints the CPU time and the memory of each.");
  app.add_option("kind", kind)->required()->check(CLI::IsMember(kinds));
  app.add_option("count", count)->required()->check(CLI::Range(1, 100'000'000));
  CLI11_PARSE(app, argc, argv);

  rouse::Runtime runtime({.workers = 1});
  const double before = workloads::peak_resident_bytes();
  runtime.block_on(kinds.at(kind)(count));
  fmt::print("{} {}: {:.0f} ns and {:.0f} bytes each\n", count, kind,
             static_cast<double>(std::clock()) * 1e9 / CLOCKS_PER_SEC / static_cast<double>(count),
             (workloads::peak_resident_bytes() - before) / static_cast<double>(count));
}
