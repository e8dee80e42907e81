// What the public sockets of all kinds share: options, and the wait for readiness.
#pragma once

#include <cstdint>
#include <memory>

#include <rouse/io/socket_setup.hpp>

#include "io/descriptor.hpp"

namespace rouse::detail {

/// Sets an option of type `int`. A value outside that type's range stays outside the option's range.
Result<void> set_option(Descriptor& socket, int level, int name, std::int64_t value);

/// Sets the sizes that are not 0.
Result<void> set_buffer_sizes(Descriptor& socket, int send_size, int recv_size);

/// Applies the user's buffer sizes, and then the user's `setup`, to a socket that is about to use `address`.
template <class Options>
Result<void> set_up_socket(Descriptor& socket, const SocketAddress& address, const Options& options,
                           const SocketSetup& setup) {
  const Result<void> sized = set_buffer_sizes(socket, options.send_buffer_size, options.recv_buffer_size);
  return sized && setup ? setup(NewSocket(socket, address)) : sized;
}

/// Waits until `Descriptor::check_ready` succeeds. An earlier event proves nothing, since another task or other code
/// may have used the descriptor since.
Task<Result<void>> until_ready(std::shared_ptr<Descriptor> descriptor, Direction direction);

}  // namespace rouse::detail
