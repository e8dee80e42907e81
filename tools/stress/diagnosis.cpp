// Scenarios for the tools that find bugs: the simulated cluster, and the cycles in dumps.
#include <algorithm>
#include <string>

#include "settings.hpp"

namespace stress {
namespace {

using rouse::Task;

/// Stores each order in a file of that name, and then acknowledges it.
Task<> order_store() {
  const rouse::TcpListener listener = *rouse::TcpListener::bind("0.0.0.0:1");
  for (;;) {
    rouse::TcpStream client = *co_await listener.accept();
    const rouse::Result<std::string> name = co_await rouse::timeout(1s, rouse::read_to_end(client, 100));
    if (!name || !name->ends_with('.')) continue;
    const rouse::Result<void> stored = co_await rouse::fs::replace(*name, *name);
    if (stored) static_cast<void>(co_await client.write_all("stored"));
  }
}

Task<rouse::Result<std::string>> place_order(std::string name) {
  rouse::Result<rouse::TcpStream> store = co_await rouse::TcpStream::connect("store:1");
  if (!store) co_return store.error();
  const rouse::Result<void> sent = co_await store->write_all(name);
  if (!sent || !store->shutdown_write()) co_return std::errc::connection_reset;
  co_return co_await rouse::read_to_end(*store, 100);
}

Task<> orders_survive_faults() {
  rouse::Cluster cluster;
  const rouse::Host store = cluster.add("store", order_store, {.restart_on_failure = true});
  std::vector<std::string> acknowledged;
  const auto place_orders = [&]() -> Task<> {
    for (int number = 0; number < 20; ++number) {
      const std::string name = "/tmp/" + std::to_string(number) + '.';
      const rouse::Result<std::string> answer = co_await rouse::timeout(300ms, place_order(name));
      if (answer.value_or("") == "stored") acknowledged.push_back(name);
      co_await rouse::sleep(100ms);
    }
  };
  co_await together(cluster.inject_faults(3s, {.longest = 500ms}), place_orders());
  co_await store.crash();
  store.restart();
  for (const std::string& name : acknowledged) {
    const rouse::Result<std::string> found = co_await store.spawner().spawn(rouse::fs::read(name));
    require(found.value_or("") == name, "a file that was synced survives a simulated crash");
  }
}

Task<> lock_in_order(rouse::Mutex<int>& first, rouse::Mutex<int>& second, rouse::Barrier& both_hold_one) {
  const auto guard = co_await first.lock();
  co_await both_hold_one.wait();
  const auto never = co_await second.lock();
  // The other task has been cancelled, and this one is about to be.
}

}  // namespace

void simulated_cluster(ScenarioArgs args) {
  const std::uint64_t seed = args.random.below(1'000'000'000);
  rouse::explore(orders_survive_faults, {.seeds = 2, .first_seed = seed, .check_determinism = true});
}

void wait_cycles(ScenarioArgs args) {
  rouse::Mutex<int> left(0);
  rouse::Mutex<int> right(0);
  rouse::Barrier both_hold_one(2);
  const auto tangle = [&](rouse::Scope& scope) -> Task<> {
    scope.spawn(lock_in_order(left, right, both_hold_one), {.name = "tangled"});
    scope.spawn(lock_in_order(right, left, both_hold_one), {.name = "tangled"});
    co_return;
  };
  rouse::Event has_been_seen;
  auto task = args.runtime.spawn(rouse::select(rouse::scope(tangle), has_been_seen.wait()));
  for (bool is_shown = false; !is_shown;) {
    const rouse::Dump dump = args.runtime.dump();
    for (const rouse::WaitCycle& cycle : dump.cycles) {
      const bool is_ours = std::ranges::count(cycle.members, "tangled", &rouse::WaitCycle::Member::name) == 2;
      require(is_ours || !cycle.is_deadlock, "a dump shows no deadlock that is not there");
      is_shown |= is_ours;
    }
    if (!is_shown) continue;
    for (const std::string& text : {rouse::to_string(dump), rouse::to_json(dump)})
      require(text.find("tangled") != std::string::npos, "each format of a dump names the tasks of a cycle");
  }
  has_been_seen.set();
  rouse::block_on(task);
  require(left.try_lock() && right.try_lock(), "a cancellation ends a deadlock");
}

}  // namespace stress
