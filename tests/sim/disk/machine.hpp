#pragma once

#include <functional>
#include <set>
#include <string>

#include <rouse/rouse.hpp>

#include "sim/seeds.hpp"

namespace rouse::test {

/// A host that a fiber of the test runs functions on, each on a fiber too.
struct DiskMachine {
  explicit DiskMachine(const DiskOptions& options = {}) : host(cluster.add("db", stay_up, {.disk = options})) {}

  auto start(const std::function<void()>& body) const { return host.spawner().spawn(fiber(body)); }
  void run(const std::function<void()>& body) const { wait(start(body)); }
  void reboot() const {
    wait(host.crash());
    host.restart();
  }
  /// The file's content, or "-" if it does not exist.
  std::string read(const std::string& path) const {
    const Result<std::string> text = wait(host.spawner().spawn(fs::read(path)));
    return text.error() == std::errc::no_such_file_or_directory ? "-" : *text;
  }

  Cluster cluster;
  const Host host;
};

inline void sync_path(const std::string& path) { wait(wait(File::open(path))->sync()).value(); }

/// Creates a file in the root directory that survives any crash.
inline File durable_file(const std::string& path, const std::string& text = "") {
  wait(fs::replace(path, text)).value();
  return *wait(File::open(path, {.write = true}));
}

/// All that `test` gives over a range of seeds. It runs on a fiber.
inline std::set<std::string> disk_outcomes(std::uint64_t seeds, const std::function<std::string(DiskMachine&)>& test) {
  std::set<std::string> outcomes;
  for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
    CAPTURE(seed);
    const auto body = [&] {
      DiskMachine machine;
      return test(machine);
    };
    outcomes.insert(simulate(seed, fiber(body), {.spurious_polls = seed % 2 == 0}));
  }
  return outcomes;
}

}  // namespace rouse::test
