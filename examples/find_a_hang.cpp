// A service with two bugs: a call that blocks a worker, which a stall report shows, and a deadlock, which a dump shows.
// Given a file name as its argument, the program also writes a trace to that file.
#include <chrono>
#include <fstream>
#include <future>
#include <iostream>

#include <rouse/rouse.hpp>

#include "expect.hpp"

namespace {

using namespace std::chrono_literals;

rouse::Mutex<int> cache(0);

rouse::Task<> refresh() {
  const auto guard = co_await cache.lock();
  ++*guard;
}

rouse::Task<> handle_request() {
  const auto guard = co_await cache.lock();
  co_await refresh();  // the deadlock: refresh() locks the mutex that this task already holds
}

rouse::Task<> serve() {
  co_await rouse::scope([](rouse::Scope& requests) -> rouse::Task<> {
    for (int i = 0; i < 1000; ++i) requests.spawn(handle_request());
    co_return;
  });
}

rouse::Task<> load_settings(std::future<void> file) {
  co_await rouse::sleep(1ms);
  file.wait();  // stands in for a blocking read, which belongs in spawn_blocking
}

}  // namespace

int main(int argc, char** argv) {
  rouse::Event stalled;
  const auto on_stall = [&](const rouse::Stall& stall) {
    rouse::print_stall(stall);
    if (stall.task_name == "settings" && stall.resumed_at.line() != 0) stalled.set();
  };
  rouse::Runtime runtime({.workers = 2, .on_stall = on_stall});
  runtime.start_tracing();
  std::promise<void> file;
  runtime.spawn(serve(), {.name = "server"});
  runtime.spawn(load_settings(file.get_future()), {.name = "settings"});

  rouse::block_on(stalled.wait());
  rouse::Dump tasks = runtime.dump();
  while (tasks.cycles.empty()) tasks = runtime.dump();  // on a busy machine, no request may have run yet
  const std::string dump = rouse::to_string(tasks);
  std::cout << dump;
  expect(dump.find("\"settings\", running on worker") != std::string::npos, "the dump shows the blocked worker");

  file.set_value();
  const rouse::Trace trace = runtime.stop_tracing();
  if (argc > 1) std::ofstream(argv[1]) << rouse::to_json(trace);
}
