#include <netdb.h>

#include <algorithm>
#include <cstring>

#include <rouse/detail/thread/thread_context.hpp>

#include "core/never_destroyed.hpp"
#include "io/native_address.hpp"
#include "io/socket.hpp"
#include "io/system_descriptor.hpp"

namespace rouse {
namespace detail {
namespace {

class ResolverCategory final : public std::error_category {
 public:
  const char* name() const noexcept override { return "getaddrinfo"; }
  std::string message(int code) const override { return gai_strerror(code); }
};

/// `switched_on` is one more `SOL_SOCKET` option to set before `bind`, or 0.
template <class Options>
Result<std::shared_ptr<Descriptor>> open_and_bind(int type, int switched_on, bool ipv6_only,
                                                  const SocketAddress& address, const Options& options,
                                                  const SocketSetup& setup) {
  auto opened = SystemDescriptor::open_socket(address.is_ipv6() ? AF_INET6 : AF_INET, type);
  if (!opened) return opened.error();
  Descriptor& socket = **opened;
  if ((switched_on != 0 && socket.set_option(SOL_SOCKET, switched_on, 1) < 0) ||
      (options.reuse_port && socket.set_option(SOL_SOCKET, SO_REUSEPORT, 1) < 0) ||
      (address.is_ipv6() && socket.set_option(IPPROTO_IPV6, IPV6_V6ONLY, ipv6_only ? 1 : 0) < 0)) {
    return last_error();
  }
  if (const Result<void> ready = set_up_socket(socket, address, options, setup); !ready) return ready.error();
  if (const Raw bound = socket.bind(address); bound < 0) return to_error(bound);
  return *std::move(opened);
}

class SystemNetwork final : public Network {
 public:
  Result<std::shared_ptr<Descriptor>> listen(const SocketAddress& address, const ListenOptions& options,
                                             const SocketSetup& setup) override {
    // Without SO_REUSEADDR, a restarted server could not bind its port for a minute.
    auto bound = open_and_bind(SOCK_STREAM, SO_REUSEADDR, options.ipv6_only, address, options, setup);
    if (bound && ::listen((*bound)->native_handle(), options.backlog) < 0) return last_error();
    return bound;
  }

  Result<std::shared_ptr<Descriptor>> socket_for(const SocketAddress& peer) override {
    auto opened = SystemDescriptor::open_socket(peer.is_ipv6() ? AF_INET6 : AF_INET, SOCK_STREAM);
    if (!opened) return opened.error();
    (*opened)->peer = peer;
    return *std::move(opened);
  }

  Result<std::shared_ptr<Descriptor>> bind_udp(const SocketAddress& address, const UdpOptions& options,
                                               const SocketSetup& setup) override {
    return open_and_bind(SOCK_DGRAM, options.broadcast ? SO_BROADCAST : 0, false, address, options, setup);
  }

  Result<std::vector<SocketAddress>> look_up(const std::string& name) override {
    addrinfo hints{};
    hints.ai_socktype = SOCK_STREAM;
    addrinfo* first = nullptr;
    errno = 0;  // glibc can give EAI_SYSTEM without setting errno
    if (const int error = getaddrinfo(name.c_str(), nullptr, &hints, &first); error != 0) {
      return error == EAI_SYSTEM && errno != 0 ? last_error() : std::error_code(error, resolver_category());
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
    std::vector<SocketAddress> addresses;
    for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
      NativeAddress native;
      std::memcpy(native.get(), entry->ai_addr, entry->ai_addrlen);
      if (std::ranges::count(addresses, native.to_portable()) == 0) addresses.push_back(native.to_portable());
    }
    return addresses;
  }
};

constinit SystemNetwork system_network;
constinit NeverDestroyed<ResolverCategory> category_of_resolver;

}  // namespace

Network& current_network() noexcept {
  return thread_context().services.network ? *thread_context().services.network : system_network;
}

}  // namespace detail

const std::error_category& resolver_category() noexcept { return detail::category_of_resolver.value; }

}  // namespace rouse
