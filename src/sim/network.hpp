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

/// TCP in memory. It is one host that has every address, and every name resolves.
class SimNetwork final : public Network {
 public:
  SimNetwork(Timeline& own_timeline, const NetworkOptions& own_options, Dice own_dice) noexcept
      : timeline(own_timeline), options(own_options), dice(own_dice) {}

  Result<std::shared_ptr<Descriptor>> listen(const SocketAddress& address, const ListenOptions& settings) override;
  Result<std::shared_ptr<Descriptor>> socket_for(const SocketAddress& peer) override;
  Result<std::vector<SocketAddress>> look_up(const std::string& name) override;

  /// Fails the sockets that are left.
  void end() noexcept;

  // For the sockets.

  /// When something that is sent now will arrive. With `may_stall` that may be very late.
  Clock::time_point arrival(bool may_stall) noexcept;
  /// Null if the connection is refused.
  SimSocket* listener_for(const SocketAddress& address);
  void stop_listening(SimSocket& socket) noexcept;

  Timeline& timeline;
  const NetworkOptions options;
  Dice dice;
  List<SimSocket> sockets;

 private:
  struct Listening {
    SimSocket* socket;
    ListenOptions settings;

    bool takes(const SocketAddress& address) const;
  };

  /// The next one on which nobody listens.
  std::optional<std::uint16_t> free_port() noexcept;

  std::multimap<std::uint16_t, Listening> listeners_;
  std::map<std::string, SocketAddress> names_;
  unsigned ports_given_ = 0;
};

}  // namespace rouse::detail
