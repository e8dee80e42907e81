// The way to set any option on a socket before it binds or connects.
#pragma once

#include <functional>

#include <rouse/core/result.hpp>
#include <rouse/io/address.hpp>

namespace rouse {
namespace detail {
class Descriptor;
}

/// A socket that has neither bound nor connected yet. The object is valid only during the call of a `SocketSetup`.
class NewSocket {
 public:
  /// Not for users.
  NewSocket(detail::Descriptor& socket, const SocketAddress& address) noexcept : socket_(socket), address_(address) {}
  NewSocket(const NewSocket&) = delete;
  NewSocket& operator=(const NewSocket&) = delete;

  /// The address that the socket will listen on, bind to or connect to. The socket has that address's family.
  const SocketAddress& address() const noexcept { return address_; }
  /// Calls setsockopt(2) with an `int`. In a simulation only the options of keep-alive, `TCP_USER_TIMEOUT` and UDP's
  /// `SO_RCVBUF` have an effect.
  ///
  /// Errors: those of `setsockopt(2)`.
  Result<void> set_option(int level, int name, int value) const;
  /// The file descriptor, for options of other types. The value is -1 in a simulation.
  int native_handle() const noexcept;

 private:
  detail::Descriptor& socket_;
  SocketAddress address_;
};

/// Is called for each socket that `bind_with` or `connect_with` opens, after rouse has set its own options. An error
/// counts as the failure of that socket's address.
using SocketSetup = std::function<Result<void>(const NewSocket&)>;

}  // namespace rouse
