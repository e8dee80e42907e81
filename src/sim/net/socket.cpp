#include "sim/net/socket.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <new>
#include <utility>

#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/thread/thread_context.hpp>

#include "sim/simulation.hpp"

namespace rouse::detail {
namespace {

/// One in this many reads and writes gets a random length, and so may be short.
constexpr std::uint64_t calls_per_random_length = 3;

// These are the limits that Linux has.
constexpr int most_keep_alive_seconds = 32'767;
constexpr int most_keep_alive_probes = 127;

}  // namespace

Result<void> SimSocket::ensure_registered() {
  if (network_ == nullptr) return Errc::runtime_gone;
  if (thread_context().services.network != network_)
    throw_usage_error("a simulated socket was used outside its simulation");
  return {};
}

std::size_t SimSocket::pick_length(std::size_t most) noexcept {
  return network_->random.one_in(calls_per_random_length) ? 1 + network_->random.below(most) : most;
}

Raw SimSocket::bind(const SocketAddress& address) noexcept {
  try {
    return network_->bind(*this, address);
  } catch (const std::bad_alloc&) {
    return -ENOMEM;
  }
}

Raw SimSocket::connect() noexcept {
  if (phase_ == Phase::unconnected) {
    try {
      network_->events.post(network_->arrival(true), [self = shared_from_this()] { self->reach_listener(); });
    } catch (const std::bad_alloc&) {
      return -ENOMEM;
    }
    phase_ = Phase::connecting;
  }
  if (phase_ == Phase::connecting) return -EAGAIN;
  return phase_ == Phase::refused ? -ECONNREFUSED : -take_error();
}

void SimSocket::reach_listener() {
  ROUSE_ASSERT(phase_ == Phase::connecting, "a connection request arrives once, after connect() has sent it");
  if (is_closed_) return;
  SimSocket* listener = network_->listener_for(peer);
  if (listener) {
    other_ = listener->unaccepted_.emplace_back(std::make_shared<SimSocket>(*network_));
    other_->other_ = shared_from_this();
    other_->local = peer;
    other_->peer = local;
    listener->notify_ready();
  }
  phase_ = listener ? Phase::connected : Phase::refused;
  notify_ready();
}

Raw SimSocket::accept(std::shared_ptr<Descriptor>& accepted) noexcept {
  if (unaccepted_.empty()) return -EAGAIN;
  accepted = std::move(unaccepted_.front());
  unaccepted_.pop_front();
  return 0;
}

Raw SimSocket::peek(std::span<std::byte> buffer) noexcept {
  if (arrived_.empty()) {
    if (has_received_end_) return 0;
    return is_reset_ ? -take_error() : -EAGAIN;
  }
  const std::size_t count = std::min(buffer.size(), arrived_.size());
  std::memcpy(buffer.data(), arrived_.data(), count);
  return static_cast<Raw>(count);
}

CallResult SimSocket::receive(std::span<std::byte> buffer) noexcept {
  if (arrived_.empty()) return peek(buffer);
  const std::size_t count = pick_length(std::min(buffer.size(), arrived_.size()));
  std::memcpy(buffer.data(), arrived_.data(), count);
  arrived_.erase(0, count);
  if (std::exchange(unread_, unread_ - count) == network_->options.window) other_->notify_ready();
  return static_cast<Raw>(count);
}

Raw SimSocket::check_ready(Direction direction) noexcept {
  if (is_reset_) return 0;
  const bool is_ready = direction == Direction::in ? !arrived_.empty() || has_received_end_
                                                   : has_sent_end_ || other_->unread_ < network_->options.window;
  return is_ready ? 0 : -EAGAIN;
}

Raw SimSocket::send(std::span<const Bytes> pieces) noexcept {
  if (unreported_error_ != 0) return -take_error();
  if (is_reset_ || has_sent_end_) return -EPIPE;
  ROUSE_ASSERT(other_->unread_ <= network_->options.window, "a writer never sends more than the window");
  const std::size_t room = network_->options.window - other_->unread_;
  if (room == 0) return -EAGAIN;

  std::string bytes;
  try {
    for (const Bytes& piece : pieces) {
      bytes.append(reinterpret_cast<const char*>(piece.data()), std::min(piece.size(), room - bytes.size()));
    }
  } catch (const std::bad_alloc&) {
    return -ENOMEM;
  }
  bytes.resize(pick_length(bytes.size()));
  const auto count = static_cast<Raw>(bytes.size());

  // The writer cannot tell whether its bytes got through before the reset.
  const bool resets = network_->random.chance(network_->options.resets);
  if (!resets || network_->random.one_in(2)) transmit({Segment::Kind::data, std::move(bytes)}, true);
  if (resets) {
    transmit({Segment::Kind::reset});
    mark_reset();
  }
  return count;
}

Raw SimSocket::shutdown_write() noexcept {
  if (is_reset_ || network_ == nullptr) return -ENOTCONN;
  if (std::exchange(has_sent_end_, true)) return 0;
  transmit({Segment::Kind::end});
  if (!is_closed_ && other_->unread_ == network_->options.window) wake_writers_soon();
  return 0;
}

// A waker may close the socket, which would wait for the call that is under way. So the event queue calls the wakers.
void SimSocket::wake_writers_soon() noexcept {
  try {
    network_->events.post(network_->events.now(), [self = shared_from_this()] { self->notify_ready(); });
  } catch (const std::bad_alloc&) {
    Simulation::fail_for_memory();
  }
}

Raw SimSocket::set_option(int level, int name, int value) noexcept {
  if (level != IPPROTO_TCP || (name != TCP_KEEPIDLE && name != TCP_KEEPINTVL && name != TCP_KEEPCNT)) return 0;
  return value >= 1 && value <= (name == TCP_KEEPCNT ? most_keep_alive_probes : most_keep_alive_seconds) ? 0 : -EINVAL;
}

void SimSocket::transmit(Segment segment, bool may_stall) noexcept {
  other_->unread_ += segment.bytes.size();
  other_->last_arrival_ = std::max(other_->last_arrival_, network_->arrival(may_stall));
  try {
    other_->on_the_way_.push_back(std::move(segment));
    network_->events.post(other_->last_arrival_, [receiver = other_] { receiver->take_next_segment(); });
  } catch (const std::bad_alloc&) {
    Simulation::fail_for_memory();
  }
}

void SimSocket::take_next_segment() {
  ROUSE_ASSERT(!on_the_way_.empty(), "each arrival on the event queue has a segment");
  const Segment segment = std::move(on_the_way_.front());
  on_the_way_.pop_front();
  if (is_reset_) return;
  if (segment.kind == Segment::Kind::reset) return mark_reset();
  if (segment.kind == Segment::Kind::end) has_received_end_ = true;
  arrived_ += segment.bytes;
  if (is_closed_) reset_if_unread();
  notify_ready();
}

void SimSocket::mark_reset() noexcept {
  is_reset_ = true;
  unreported_error_ = has_received_end_ ? EPIPE : ECONNRESET;
  notify_ready();
}

// A closed socket answers unread bytes with a reset. A real socket then drops the bytes that it has not sent yet, so
// the reset also replaces a random segment that is on its way to the peer.
void SimSocket::reset_if_unread() {
  if (arrived_.empty() || std::exchange(is_reset_, true)) return;
  std::deque<Segment>& sent = other_->on_the_way_;
  if (!sent.empty()) sent[network_->random.below(sent.size())] = {Segment::Kind::reset};
  transmit({Segment::Kind::reset});
}

void SimSocket::release() noexcept {
  is_closed_ = true;
  if (network_ == nullptr) return;
  network_->stop_listening(*this);
  for (; !unaccepted_.empty(); unaccepted_.pop_front()) {
    const std::shared_ptr<SimSocket>& waiting = unaccepted_.front();
    waiting->transmit({Segment::Kind::reset});
    waiting->is_reset_ = true;
    waiting->close();
  }
  if (!other_) return;
  reset_if_unread();
  shutdown_write();
  if (!other_->is_closed_) return;
  // Both ends are closed, so they ignore the segments that are still on their way.
  is_reset_ = other_->is_reset_ = true;
  std::exchange(other_, nullptr)->other_.reset();
}

void SimSocket::leave_network() noexcept {
  network_ = nullptr;
  until_orphaned_ = shared_from_this();
}

void SimSocket::orphan() noexcept {
  const std::shared_ptr<SimSocket> self = std::move(until_orphaned_);
  other_.reset();
  unaccepted_.clear();
  readiness.fail(Errc::runtime_gone);
}

SimSocket::~SimSocket() {
  close();
  if (network_) network_->sockets.remove(*this);
}

}  // namespace rouse::detail
