// Clusters, hosts and the reports of `explore`, with each allocation failing in turn.
#include <csignal>
#include <string>

#include "failures/faults.hpp"

namespace rouse::test::sim_cluster {
namespace {

Task<bool> life_of_hosts(Witness& witness) {
  int starts = 0;
  Cluster cluster;
  const Host db = cluster.add("db", [&] { return ++starts, witness.endless_job(); });
  const Host job = cluster.add("a-job-with-a-long-name", [&] { return witness.job(1); });
  co_await job.stopped();
  cluster.partition(db, job);
  cluster.isolate(db);
  cluster.set_link(db, job, {.loss = 0.5});
  db.set_disk({.errors = 0.5});
  db.set_clock_drift(0.1);
  db.pause();
  annotate("has done all that it can to the host");
  co_await db.crash();
  cluster.heal();
  db.restart();
  co_await sleep(1s);
  db.signal(SIGTERM);
  co_await db.stopped();
  co_return starts == 2;
}

// If allocations keep failing, a cluster's destructor cannot wait for its hosts, and ends the program.
TEST_CASE("faults in a cluster, which drains its hosts") {
  long first = 0;
  for (bool met_fault = true; met_fault; ++first) {
    CAPTURE(first);
    Witness witness;
    met_fault = call_with_faults({first, false}, [&] { return simulate(1, life_of_hosts(witness)); });
    CHECK(witness.borrowed.alive() == 0);
  }
  CHECK(first > 10);
}

TEST_CASE("faults in the check for determinism and in the report of a seed") {
  for_each_fault([](FaultPlan plan) {
    int runs = 0;
    const auto test = [&]() -> Task<> {
      co_await yield_now();
      annotate(++runs == 1 ? "is in its first run" : "is in its second run");
    };
    return call_with_faults(plan, [&] {
      try {
        explore(test, {.check_determinism = true});
      } catch (const SeedFailed& failed) {
        if (failed.cause()) std::rethrow_exception(failed.cause());
        return to_json(failed.timeline()).find("first run") != std::string::npos &&
               std::string(failed.what()).find("first differ at step 2") != std::string::npos;
      }
      return false;
    });
  });
}

}  // namespace
}  // namespace rouse::test::sim_cluster
