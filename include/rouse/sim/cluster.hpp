#pragma once

#include <chrono>
#include <concepts>
#include <functional>
#include <memory>
#include <source_location>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <rouse/coro/task.hpp>
#include <rouse/detail/sim/explore.hpp>
#include <rouse/sim/faults.hpp>
#include <rouse/sim/host.hpp>
#include <rouse/sim/timeline.hpp>

namespace rouse {

/// The behaviour of the network between two hosts. The three chances are from 0 to 1.
struct LinkOptions {
  Duration latency = std::chrono::microseconds(100);  ///< The least time that a message takes, one way.
  Duration jitter = std::chrono::milliseconds(1);     ///< A message takes up to this much longer.
  double loss = 0;         ///< The chance that a datagram is lost. TCP sends a lost segment again, after a delay.
  double duplication = 0;  ///< The chance that a datagram arrives twice.
  double reordering = 0;   ///< The chance that a datagram is held back, so that later ones overtake it.
};

/// Simulated hosts, and the network between them. A test makes one cluster at a time, inside `simulate` or `explore`.
///
/// Errors: misuse throws `UsageError`, and a senseless option throws `std::invalid_argument`.
class Cluster {
 public:
  /// Makes a cluster without hosts. `links` is the behaviour of every link until `set_link` changes it.
  ///
  /// Errors: throws `UsageError` outside a simulation, and if the simulation has a cluster already.
  explicit Cluster(const LinkOptions& links = {});
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  /// Crashes the hosts, and waits until their tasks have been drained. So the programs may borrow whatever was declared
  /// before the cluster.
  ~Cluster();

  /// Adds a host that `name` resolves to, and starts `program()` on it, now and at each restart. When that future ends,
  /// the host's other tasks are cancelled, as at the end of `main`, and then its sockets and files are closed. If it
  /// fails, so does the simulation.
  ///
  /// Errors: throws `UsageError` if the name is taken, and `std::invalid_argument` if it is no host name.
  template <class Program>
    requires Future<std::invoke_result_t<std::decay_t<Program>&>>
  Host add(std::string_view name, Program&& program, const HostOptions& options = {},
           std::source_location place = std::source_location::current()) {
    auto kept = std::make_shared<std::decay_t<Program>>(std::forward<Program>(program));
    return add_host(name, [kept] { return detail::run_test(*kept); }, options, place);
  }

  /// The hosts, in the order in which they were added.
  const std::vector<Host>& hosts() const noexcept { return hosts_; }

  /// Cuts the link between two hosts, both ways. Datagrams are lost, and TCP waits for the link to heal.
  void partition(const Host& a, const Host& b);
  /// Cuts every link between the two sides.
  void partition(const std::vector<Host>& one_side, const std::vector<Host>& other_side);
  /// Cuts the link in one direction only.
  void partition_one_way(const Host& from, const Host& to);
  /// Cuts the links between `host` and each other host, the test's included.
  void isolate(const Host& host);
  /// Ends every partition.
  void heal();
  /// Ends the partition between two hosts, both ways.
  void heal(const Host& a, const Host& b);

  /// Sets the behaviour of the link between two hosts, both ways.
  void set_link(const Host& a, const Host& b, const LinkOptions& options);
  /// Resets the TCP connections between two hosts.
  void reset_connections(const Host& a, const Host& b);

  /// Injects seeded faults for `length`, and then ends all of them: hosts that it has crashed are restarted, no
  /// partition is left, and links, disks and drifts are as before.
  ///
  /// Errors: the future throws `UsageError` on another host than the test's, and while another such call is under way.
  ///
  /// Cancel safety: a cancelled call has ended its faults too.
  ///
  /// Needs draining: yes, once it has been polled.
  Task<> inject_faults(Duration length, const FaultOptions& options = {});

 private:
  Host add_host(std::string_view name, std::function<Task<>()> program, const HostOptions& options,
                std::source_location place);
  /// Throws `UsageError` outside the cluster's simulation.
  detail::Simulation& simulation() const;

  std::shared_ptr<detail::Simulation> simulation_;
  std::vector<Host> hosts_;
};

}  // namespace rouse
