#include "sim/net/tcp_socket.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <cerrno>
#include <new>
#include <string_view>
#include <utility>

#include <rouse/detail/core/assertion.hpp>

#include "sim/simulation.hpp"

namespace rouse::detail {
namespace {

/// One in this many reads and writes gets a random length, and so may be short.
constexpr std::uint64_t calls_per_random_length = 3;

// These are the limits that Linux has.
constexpr int most_keep_alive_seconds = 32'767;
constexpr int most_keep_alive_probes = 127;
constexpr unsigned longest_backlog = 4096;

// TLS and WebSockets are random by design, from these bytes on. A dot stands for any byte, and case is ignored.
constexpr std::string_view tls_client_hello{"\x16\x03...\x01\x00", 7};
constexpr std::string_view websocket_key = "sec-websocket-key:";

bool has_pattern(std::string_view bytes, std::string_view pattern) noexcept {
  const auto matches = [](char byte, char wanted) { return wanted == '.' || wanted == to_lower_case(byte); };
  return !std::ranges::search(bytes, pattern, matches).empty();
}

}  // namespace

Raw SimTcpSocket::take_port(const SocketAddress& address, const ListenOptions& settings) {
  backlog_ = std::min(static_cast<unsigned>(settings.backlog), longest_backlog);
  return stack_.tcp_ports.bind({this, settings.reuse_port, settings.ipv6_only}, address);
}

Raw SimTcpSocket::bind(const SocketAddress& address) noexcept {
  if (!network_->may_bind(host, address)) return -EADDRNOTAVAIL;
  local = is_wildcard(address) ? local.with_port(address.port()) : address;
  try {
    return stack_.tcp_ports.takers_of(local).empty() ? 0 : -EADDRINUSE;
  } catch (const std::bad_alloc&) {
    return -ENOMEM;
  }
}

Raw SimTcpSocket::connect() noexcept {
  if (phase_ != Phase::unconnected) return phase_ == Phase::connecting ? -EAGAIN : -take_error();
  try {
    return begin_connecting();
  } catch (const std::bad_alloc&) {
    return -ENOMEM;
  }
}

Raw SimTcpSocket::begin_connecting() {
  peer_host_ = network_->route(host, peer);
  if (peer_host_ == nullptr) return -ENETUNREACH;
  if (peer_host_ != &host && is_loopback(local)) return -EINVAL;
  const auto is_unique = [&](std::uint16_t port) {
    const auto found = stack_.connections.find({local.with_port(port), peer});
    return found == stack_.connections.end() || found->second->is_broken_;
  };
  const std::optional<std::uint16_t> port = local.port() == 0 ? stack_.tcp_ports.free_port(is_unique) : local.port();
  if (!port || !is_unique(*port)) return -EADDRNOTAVAIL;
  local = local.with_port(*port);
  stack_.connections.insert_or_assign({local, peer}, this);
  send_connection_request();
  return -EAGAIN;
}

Raw SimTcpSocket::accept(std::shared_ptr<Descriptor>& accepted) noexcept {
  if (unaccepted_.empty()) return -EAGAIN;
  accepted = std::move(unaccepted_.front());
  unaccepted_.pop_front();
  return 0;
}

std::size_t SimTcpSocket::pick_length(std::size_t most) noexcept {
  return network_->random.one_in(calls_per_random_length) ? 1 + network_->random.below(most) : most;
}

Raw SimTcpSocket::peek(std::span<std::byte> buffer) noexcept {
  if (arrived_.empty()) {
    if (has_received_end_) return 0;
    return is_broken_ ? -take_error() : -EAGAIN;
  }
  return static_cast<Raw>(arrived_.copy(reinterpret_cast<char*>(buffer.data()), buffer.size(), already_read_));
}

CallResult SimTcpSocket::receive(std::span<std::byte> buffer) noexcept {
  if (arrived_.empty()) return peek(buffer);
  const std::size_t count = pick_length(std::min(buffer.size(), arrived_.size() - already_read_));
  already_read_ += arrived_.copy(reinterpret_cast<char*>(buffer.data()), count, already_read_);
  // Erasing at each read would take quadratic time with a large window.
  if (2 * already_read_ >= arrived_.size()) arrived_.erase(0, std::exchange(already_read_, 0));
  if (std::exchange(unread_, unread_ - count) == network_->options.window) other_->notify_ready();
  return static_cast<Raw>(count);
}

Raw SimTcpSocket::check_ready(Direction direction) noexcept {
  if (is_broken_) return 0;
  const bool is_ready = direction == Direction::in ? !arrived_.empty() || has_received_end_
                                                   : has_sent_end_ || other_->unread_ < network_->options.window;
  return is_ready ? 0 : -EAGAIN;
}

Raw SimTcpSocket::send(std::span<const Bytes> pieces) noexcept {
  if (unreported_error_ != 0) return -take_error();
  if (is_broken_ || has_sent_end_) return -EPIPE;
  ROUSE_ASSERT(other_->unread_ <= network_->options.window, "a writer never sends more than the window");
  const std::size_t room = network_->options.window - other_->unread_;
  if (room == 0) return -EAGAIN;

  std::string bytes;
  try {
    for (const Bytes& piece : pieces) {
      bytes.append(reinterpret_cast<const char*>(piece.data()), std::min(piece.size(), room - bytes.size()));
    }
    const std::size_t taken = pick_length(bytes.size());
    if (host.simulation.recorder.steps) observe_write(bytes, taken);
    bytes.resize(taken);
  } catch (const std::bad_alloc&) {
    return -ENOMEM;
  }
  const auto count = static_cast<Raw>(bytes.size());
  host.note_output();

  // The writer cannot tell whether its bytes got through before the reset.
  const bool resets = network_->random.chance(network_->options.resets);
  if (!resets || network_->random.one_in(2)) transmit({Segment::Kind::data, std::move(bytes)}, true);
  if (timeouts_.user_timeout.count() > 0 && peer_host_ != &host && other_->unread_ == network_->options.window) {
    full_window_deadline_ = Duration(timeouts_.user_timeout).after(network_->events.now());
    post(full_window_deadline_, &SimTcpSocket::time_out_if_window_stayed_full);
  }
  if (resets) {
    transmit({Segment::Kind::reset});
    mark_broken(ECONNRESET);
  }
  return count;
}

// Going by the bytes themselves covers every library. A proxy or a full window may split a pattern between writes.
void SimTcpSocket::observe_write(std::string_view offered, std::size_t taken) {
  Recorder& recorder = host.simulation.recorder;
  recorder.observe(offered.size());
  if (has_random_bytes_) return;
  latest_sent_ += offered;
  has_random_bytes_ = other_->has_random_bytes_ =
      has_pattern(latest_sent_, tls_client_hello) || has_pattern(latest_sent_, websocket_key);
  if (!has_random_bytes_) recorder.observe(std::as_bytes(std::span(offered)));
  latest_sent_.resize(latest_sent_.size() - (offered.size() - taken));
  latest_sent_.erase(0, latest_sent_.size() - std::min(latest_sent_.size(), websocket_key.size()));
}

Raw SimTcpSocket::shutdown_write() noexcept {
  if (is_broken_ || network_ == nullptr) return -ENOTCONN;
  if (std::exchange(has_sent_end_, true)) return 0;
  transmit({Segment::Kind::end});
  // A waker may close the socket, which would wait for this call. So the event queue wakes the blocked writers.
  if (!is_closed_ && other_->unread_ == network_->options.window)
    post(network_->events.now(), &SimTcpSocket::notify_ready);
  return 0;
}

Raw SimTcpSocket::set_option(int level, int name, int value) noexcept {
  if (level == SOL_SOCKET && name == SO_KEEPALIVE) {
    timeouts_.keeps_alive = value != 0;
  } else if (level == IPPROTO_TCP && (name == TCP_KEEPIDLE || name == TCP_KEEPINTVL)) {
    if (value < 1 || value > most_keep_alive_seconds) return -EINVAL;
    (name == TCP_KEEPIDLE ? timeouts_.keep_alive.idle : timeouts_.keep_alive.interval) = std::chrono::seconds(value);
  } else if (level == IPPROTO_TCP && name == TCP_KEEPCNT) {
    if (value < 1 || value > most_keep_alive_probes) return -EINVAL;
    timeouts_.keep_alive.probes = value;
  } else if (level == IPPROTO_TCP && name == TCP_USER_TIMEOUT) {
    if (value < 0) return -EINVAL;
    timeouts_.user_timeout = std::chrono::milliseconds(value);
  } else {
    return 0;
  }
  if (network_ == nullptr || !timeouts_.keeps_alive) return 0;
  network_->has_keep_alive = true;
  next_keep_alive_.reset();
  watch_peer();
  return 0;
}

void SimTcpSocket::release() noexcept {
  is_closed_ = true;
  if (network_ == nullptr) return;
  stack_.tcp_ports.unbind(*this);
  if (const auto own = stack_.connections.find({local, peer}); own != stack_.connections.end() && own->second == this)
    stack_.connections.erase(own);
  for (; !unaccepted_.empty(); unaccepted_.pop_front()) {
    const std::shared_ptr<SimTcpSocket>& waiting = unaccepted_.front();
    if (!std::exchange(waiting->is_broken_, true) && waiting->other_) waiting->transmit({Segment::Kind::reset});
    waiting->close();
  }
  if (!other_) return;
  reset_if_unread();
  shutdown_write();
  if (!other_->is_closed_) return;
  // Both ends are closed, so the segments that are still on their way concern nobody.
  for (SimTcpSocket* end : {this, other_.get()}) {
    end->is_broken_ = true;
    end->outgoing_.clear();
  }
  std::exchange(other_, nullptr)->other_.reset();
}

void SimTcpSocket::orphan() noexcept {
  other_.reset();
  unaccepted_.clear();
  SimSocket::orphan();
}

}  // namespace rouse::detail
