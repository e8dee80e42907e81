#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "io/descriptor.hpp"

namespace rouse::detail {

/// The ports of one host that are bound by TCP listeners, or those that are bound by UDP sockets.
class PortTable {
 public:
  struct Binding {
    Descriptor* socket;
    bool reuse_port;
    bool ipv6_only;

    bool takes(const SocketAddress& address) const noexcept;
  };

  /// Sets the socket's `local`. Port 0 stands for a free port.
  Raw bind(const Binding& added, const SocketAddress& address);
  /// Does nothing if the socket is not bound.
  void unbind(const Descriptor& socket) noexcept;
  /// The sockets that take what is sent to `address`, the oldest first.
  std::vector<Descriptor*> takers_of(const SocketAddress& address) const;

  /// The next ephemeral port that is not bound, and for which `is_usable(port)` is true.
  template <class IsUsable>
  std::optional<std::uint16_t> free_port(IsUsable is_usable) noexcept {
    for (unsigned tried = 0; tried < ephemeral_port_count; ++tried) {
      const auto port = static_cast<std::uint16_t>(first_ephemeral_port + (ports_given_++ % ephemeral_port_count));
      if (!bindings_.contains(port) && is_usable(port)) return port;
    }
    return std::nullopt;
  }

 private:
  static constexpr unsigned first_ephemeral_port = 32'768;
  static constexpr unsigned ephemeral_port_count = 28'000;

  std::multimap<std::uint16_t, Binding> bindings_;
  unsigned ports_given_ = 0;
};

}  // namespace rouse::detail
