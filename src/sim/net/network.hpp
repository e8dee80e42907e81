#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include <rouse/detail/core/list.hpp>
#include <rouse/sim/cluster.hpp>
#include <rouse/sim/simulate.hpp>

#include "io/descriptor.hpp"
#include "sim/event_queue.hpp"
#include "sim/net/addresses.hpp"
#include "sim/net/port_table.hpp"

namespace rouse::detail {

class SimHost;
class SimProcess;
class SimSocket;
class SimTcpSocket;

/// Unlike `std::tolower`, this does not depend on the locale.
constexpr char to_lower_case(char letter) noexcept {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

/// What the kernel of one host knows of its sockets.
struct NetworkStack {
  List<SimSocket> sockets;  ///< A closed socket stays here until it is destroyed.
  PortTable tcp_ports;
  PortTable udp_ports;
  /// The open TCP connections, by their local address and their peer's.
  std::map<std::pair<SocketAddress, SocketAddress>, SimTcpSocket*> connections;
};

/// The names of a simulation's hosts, the routes to them and the links between them. All times are true times.
///
/// Without a `Cluster`, the test's host has every address, and every name resolves.
class SimNetwork final : public Network {
 public:
  SimNetwork(Simulation& simulation, const NetworkOptions& own_options, RandomGenerator own_random);

  // The members below are for `Cluster` and `SimHost`.

  /// True if a host cannot be given this name.
  bool has_name(const std::string& name) const;
  void add_host(SimHost& host);
  /// Frees the names of the hosts whose cluster is gone.
  void forget_removed_hosts() noexcept;
  /// Ends all partitions, and gives every link these options. A new `Cluster` calls this.
  void reset_links(const LinkOptions& usual) noexcept;
  const LinkOptions& link(const SimHost& a, const SimHost& b) const noexcept;
  /// Sets both directions.
  void set_link(const SimHost& a, const SimHost& b, const LinkOptions& changed);
  /// Cuts one direction.
  void cut(const SimHost& from, const SimHost& to);
  void mend(const SimHost& from, const SimHost& to) noexcept;
  /// Returns false if nothing was cut.
  bool mend_all() noexcept { return !std::exchange(cuts_, {}).empty(); }
  void reset_connections(const SimHost& a, const SimHost& b) noexcept;
  /// Closes the sockets of a process that has been killed, as the kernel would. The process's calls on them fail.
  void close_sockets(SimProcess& process) noexcept;
  /// Makes the host's sockets vanish without a word. Calls on them fail.
  void lose_power(SimHost& host) noexcept;

  Result<std::shared_ptr<Descriptor>> listen(const SocketAddress& address, const ListenOptions& settings,
                                             const SocketSetup& setup) override;
  Result<std::shared_ptr<Descriptor>> socket_for(const SocketAddress& peer) override;
  Result<std::shared_ptr<Descriptor>> bind_udp(const SocketAddress& address, const UdpOptions& settings,
                                               const SocketSetup& setup) override;
  Result<std::vector<SocketAddress>> look_up(const std::string& name) override;

  /// Makes the sockets that outlive the simulation fail with `Errc::runtime_gone`.
  void end() noexcept;

  // The members below are for the sockets.

  NetworkStack& stack_of(const SimHost& host);
  /// The host that gets what `from` sends to `address`, or null if there is no route.
  SimHost* route(SimHost& from, const SocketAddress& address) const noexcept;
  bool may_bind(SimHost& host, const SocketAddress& address) const noexcept;
  bool is_cut(const SimHost& from, const SimHost& to) const noexcept;
  /// False if the link is cut in this direction, or `to` has no power.
  bool reaches(const SimHost& from, const SimHost& to) const noexcept;
  /// Draws whether one of a link's faults strikes. Traffic within a host has none.
  bool strikes(double LinkOptions::* fault, const SimHost& from, const SimHost& to) noexcept;
  /// Picks the time at which a packet that leaves at `start` arrives.
  Clock::time_point arrival(const SimHost& from, const SimHost& to, Clock::time_point start) noexcept;
  /// As `arrival`, for a datagram that leaves now. It arrives after the earlier ones, unless they were held back.
  Clock::time_point datagram_arrival(const SimHost& from, const SimHost& to);

  EventQueue& events;
  const NetworkOptions options;
  RandomGenerator random;
  bool has_keep_alive = false;  ///< A socket has switched keep-alive on. Until then a cut concerns no idle socket.

 private:
  using HostPair = std::pair<HostIndex, HostIndex>;

  /// `visit` may close or destroy any socket.
  template <class Visit>
  void for_each_socket(const SimHost& host, Visit visit) noexcept;
  /// Tells the sockets with keep-alive that the link between the two hosts has stopped working.
  void watch_peers(const SimHost& a, const SimHost& b) noexcept;
  /// Makes a socket of the calling process, unless that process is dead.
  template <class Socket>
  Result<std::shared_ptr<Socket>> open();
  template <class Socket, class Settings>
  Result<std::shared_ptr<Descriptor>> open_and_bind(const SocketAddress& address, const Settings& settings,
                                                    const SocketSetup& setup);

  Simulation& simulation_;
  std::deque<NetworkStack> stacks_;                      ///< By the index of the host.
  std::map<std::string, SimHost*> hosts_by_name_;        ///< The names are in lower case.
  std::map<std::string, SocketAddress> invented_names_;  ///< The names that were looked up without a cluster.
  LinkOptions usual_link_;
  std::map<HostPair, LinkOptions> changed_links_;  ///< The lower index comes first.
  std::set<HostPair> cuts_;                        ///< The sender comes first.
  std::map<HostPair, Clock::time_point> last_datagrams_;
};

}  // namespace rouse::detail
