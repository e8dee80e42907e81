
#include "failures/faults.hpp"
#include "sim/host.hpp"

namespace rouse::test::sim_disk {
namespace {

Task<Result<void>> use_files() {
  Result<void> done = co_await fs::create_directories("a/b");
  if (done) done = co_await fs::replace("a/f", "synced");
  if (done) done = co_await fs::write("a/b/g", "unsynced");
  if (done) done = co_await fs::rename("a/b", "c");
  if (done) done = co_await fs::write("a/f", "again");
  if (done) done = co_await fs::remove_all("c");
  co_return done;
}

Task<bool> crash_with_files() {
  const Result<void> before = co_await use_files();
  if (!before) co_return false;
  current_host().state().disk.lose_power();
  const Result<void> removed = co_await fs::remove_all("c");
  const Result<void> after = co_await use_files();
  co_return before&& removed&& after;
}

TEST_CASE("faults on a simulated disk, and in its crash") {
  for_each_fault([](FaultPlan plan) { return call_with_faults(plan, [] { return simulate(3, crash_with_files); }); });
}

}  // namespace
}  // namespace rouse::test::sim_disk
