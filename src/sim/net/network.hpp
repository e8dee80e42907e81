#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include <rouse/detail/core/list.hpp>
#include <rouse/sim/cluster.hpp>
#include <rouse/sim/simulate.hpp>

#include "io/descriptor.hpp"
#include "sim/event_queue.hpp"

namespace rouse::detail {

class SimHost;
class SimProcess;
class SimSocket;

/// The address of a host, with port 0.
SocketAddress address_of(const SimHost& host, bool ipv6);

/// A TCP network in memory. The network is one host that has every address, and every host name resolves.
class SimNetwork final : public Network {
 public:
  SimNetwork(Simulation& simulation, const NetworkOptions& own_options, RandomGenerator own_random) noexcept;

  // The members below are for `Cluster` and `SimHost`.

  /// True if a host cannot be given this name.
  bool has_name(const std::string&) const { return false; }
  void add_host(SimHost&) {}
  /// Frees the name of a host that has crashed and been drained.
  void remove_host(SimHost&) noexcept {}
  /// Ends all partitions, and gives every link these options. A new `Cluster` calls this.
  void reset_links(const LinkOptions&) noexcept {}
  LinkOptions link(const SimHost&, const SimHost&) const noexcept { return {}; }
  /// Sets both directions.
  void set_link(const SimHost&, const SimHost&, const LinkOptions&) {}
  /// Cuts one direction.
  void cut(const SimHost&, const SimHost&) {}
  void mend(const SimHost&, const SimHost&) noexcept {}
  /// Returns false if nothing was cut.
  bool mend_all() noexcept { return false; }
  void reset_connections(const SimHost&, const SimHost&) noexcept {}
  /// Closes the sockets of a process that has been killed, as the kernel would. The process's calls on them fail.
  void close_sockets(SimProcess&) noexcept {}
  /// Makes the host's sockets vanish without a word. Calls on them fail.
  void lose_power(SimHost&) noexcept {}

  Result<std::shared_ptr<Descriptor>> listen(const SocketAddress& address, const ListenOptions& settings,
                                             const SocketSetup& setup) override;
  Result<std::shared_ptr<Descriptor>> socket_for(const SocketAddress& peer) override;
  Result<std::vector<SocketAddress>> look_up(const std::string& name) override;

  /// Makes the sockets that outlive the simulation fail with `Errc::runtime_gone`.
  void end() noexcept;

  // The members below are for `SimSocket`.

  /// Picks the time at which a segment that is sent now arrives. With `may_stall`, the time may be very late.
  Clock::time_point arrival(bool may_stall) noexcept;
  /// Picks a listener for a connection to `address`. Returns null if the connection is refused.
  SimSocket* listener_for(const SocketAddress& address);
  /// Gives a socket that will connect the local address that the user has chosen.
  Raw bind(SimSocket& socket, const SocketAddress& address) const;
  void stop_listening(SimSocket& socket) noexcept;

  EventQueue& events;
  const NetworkOptions options;
  RandomGenerator random;
  List<SimSocket> sockets;

 private:
  struct Listening {
    SimSocket* socket;
    ListenOptions settings;

    bool takes(const SocketAddress& address) const;
  };

  /// The next ephemeral port on which no socket listens.
  std::optional<std::uint16_t> free_port() noexcept;

  std::multimap<std::uint16_t, Listening> listeners_;
  std::map<std::string, SocketAddress> names_;
  unsigned ports_given_ = 0;
};

}  // namespace rouse::detail
