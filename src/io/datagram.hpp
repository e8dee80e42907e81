// The calls that UDP and Unix-domain datagram sockets share.
#pragma once

#include <algorithm>
#include <concepts>
#include <memory>
#include <optional>

#include <rouse/io/udp.hpp>
#include <rouse/io/unix.hpp>

#include "io/descriptor.hpp"
#include "io/native_address.hpp"

namespace rouse::detail {

Task<Result<std::size_t>> send_datagram(std::shared_ptr<Descriptor> socket, Bytes bytes,
                                        std::optional<SocketAddress> to);

/// Receives a datagram and its sender's address. `Description` is `Datagram` or `UnixMessage`.
template <class Description>
class DatagramReceiver {
 public:
  DatagramReceiver(Buffer buffer, int flags) : buffer_(buffer), flags_(flags) {
    // A datagram that has been received would be lost if an allocation failed afterwards.
    if constexpr (has_path) description_.from.reserve(NativeAddress::longest_path);
  }

  Raw receive(Descriptor& socket) noexcept { return socket.receive_from(buffer_, flags_, &from_); }

  Result<Description> finish(const Result<std::size_t>& length) {
    if (!length) return length.error();
    description_.size = std::min(*length, buffer_.size());
    description_.truncated = *length > buffer_.size();
    if constexpr (has_path) {
      description_.from = from_.path();
    } else {
      description_.from = from_.to_portable();
    }
    return std::move(description_);
  }

 private:
  static constexpr bool has_path = std::same_as<Description, UnixMessage>;

  Buffer buffer_;
  int flags_;
  NativeAddress from_;
  Description description_;
};

template <class Description>
Task<Result<Description>> receive_datagram_from(std::shared_ptr<Descriptor> socket, Buffer buffer, int flags) {
  DatagramReceiver<Description> receiver(buffer, flags);
  Attempt receiving(socket, Direction::in, [&] { return receiver.receive(*socket); });
  const Result<std::size_t> length = co_await receiving;
  co_return receiver.finish(length);
}

template <class Description>
Result<Description> try_receive_datagram_from(Descriptor& socket, Buffer buffer) {
  DatagramReceiver<Description> receiver(buffer, 0);
  return receiver.finish(socket.try_once(Direction::in, [&] { return receiver.receive(socket); }));
}

}  // namespace rouse::detail
