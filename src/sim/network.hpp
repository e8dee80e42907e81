#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include <rouse/detail/core/list.hpp>
#include <rouse/sim/simulate.hpp>

#include "io/descriptor.hpp"
#include "sim/timeline.hpp"

namespace rouse::detail {

class SimSocket;

/// A TCP network in memory. The network is one host that has every address, and every host name resolves.
class SimNetwork final : public Network {
 public:
  SimNetwork(Timeline& own_timeline, const NetworkOptions& own_options, RandomGenerator own_random) noexcept
      : timeline(own_timeline), options(own_options), random(own_random) {}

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

  Timeline& timeline;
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
