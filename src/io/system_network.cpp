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

class SystemNetwork final : public Network {
 public:
  Result<std::shared_ptr<Descriptor>> listen(const SocketAddress& address, const ListenOptions& options,
                                             const SocketSetup& setup) override {
    auto opened = SystemDescriptor::open_for_binding(address, SOCK_STREAM, options.reuse_port, options.ipv6_only);
    if (!opened) return opened.error();
    Descriptor& socket = **opened;
    if (const Result<void> ready = set_up_socket(socket, address, options, setup); !ready) return ready.error();
    if (const Raw bound = socket.bind(address); bound < 0) return to_result(bound).error();
    if (::listen(socket.native_handle(), options.backlog) < 0) return last_error();
    return *std::move(opened);
  }

  Result<std::shared_ptr<Descriptor>> socket_for(const SocketAddress& peer) override {
    auto opened = SystemDescriptor::open_socket(peer.is_ipv6() ? AF_INET6 : AF_INET, SOCK_STREAM);
    if (!opened) return opened.error();
    (*opened)->peer = peer;
    return *std::move(opened);
  }

  Result<std::shared_ptr<Descriptor>> bind_udp(const SocketAddress& address, const UdpOptions& options,
                                               const SocketSetup& setup) override {
    auto opened = SystemDescriptor::open_for_binding(address, SOCK_DGRAM, options.reuse_port, false);
    if (!opened) return opened.error();
    Descriptor& socket = **opened;
    if (options.broadcast && socket.set_option(SOL_SOCKET, SO_BROADCAST, 1) < 0) return last_error();
    if (const Result<void> ready = set_up_socket(socket, address, options, setup); !ready) return ready.error();
    if (const Raw bound = socket.bind(address); bound < 0) return to_result(bound).error();
    return *std::move(opened);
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
