// What the kernel does for a `SimTcpSocket` between the user's calls: the handshake, delivery, retransmission, resets
// and keep-alive.
#include <algorithm>
#include <array>
#include <cerrno>
#include <new>
#include <utility>
#include <vector>

#include <rouse/detail/core/assertion.hpp>

#include "sim/net/tcp_socket.hpp"
#include "sim/simulation.hpp"

namespace rouse::detail {
namespace {

// These are Linux's defaults. The limits follow from `tcp_syn_retries` of 6, and `tcp_retries2` of 15.
constexpr std::chrono::seconds first_connect_retry{1};
constexpr std::chrono::seconds connect_limit{127};
constexpr std::chrono::milliseconds first_retransmission{200};
constexpr std::chrono::seconds longest_retransmission_gap{120};
constexpr std::chrono::milliseconds retransmission_limit{924'600};

}  // namespace

void SimTcpSocket::post(Clock::time_point time, void (SimTcpSocket::*action)()) noexcept {
  try {
    network_->events.post(time, [self = share(), action] { (*self.*action)(); });
  } catch (const std::bad_alloc&) {
    Simulation::fail_for_memory();
  }
}

void SimTcpSocket::record(const char* what, std::size_t size, Clock::time_point due) const noexcept {
  host.simulation.recorder.message({what, host, *peer_host_, local.port(), peer.port(), size, due});
}

Clock::time_point SimTcpSocket::pick_arrival(bool may_stall) noexcept {
  Clock::time_point start = network_->events.now();
  if (may_stall && network_->random.chance(network_->options.stalls))
    start = network_->random.up_to(network_->options.longest_stall).after(start);
  return network_->arrival(host, *peer_host_, start);
}

bool SimTcpSocket::has_round_trip() const noexcept {
  if (peer_host_ != &host && network_->link(host, *peer_host_).loss == 1) return false;
  return network_->reaches(host, *peer_host_) && network_->reaches(*peer_host_, host);
}

// `TCP_USER_TIMEOUT` can shorten a connect, but not prolong it.
Clock::duration SimTcpSocket::retry_limit() const noexcept {
  const Clock::duration limit = timeouts_.user_timeout.count() > 0 ? timeouts_.user_timeout : retransmission_limit;
  return phase_ == Phase::connecting ? std::min<Clock::duration>(limit, connect_limit) : limit;
}

Clock::time_point SimTcpSocket::back_off(Clock::duration first) noexcept {
  const auto gap =
      std::min<Clock::duration>({backed_off_ + first, longest_retransmission_gap, retry_limit() - backed_off_});
  backed_off_ += gap;
  return Duration(gap).after(network_->events.now());
}

// The handshake is one event, which comes after a round trip between two hosts.
void SimTcpSocket::send_connection_request() noexcept {
  phase_ = Phase::connecting;
  const Clock::time_point there = pick_arrival(true);
  record("TCP connect", 0, there);
  post(peer_host_ == &host ? there : network_->arrival(*peer_host_, host, there), &SimTcpSocket::reach_listener);
}

void SimTcpSocket::reach_listener() {
  ROUSE_ASSERT(phase_ == Phase::connecting, "a connection request has one event, until it is answered");
  if (is_closed_) return;
  if (backed_off_ >= retry_limit()) return fail_to_connect(ETIMEDOUT);
  if (has_round_trip() && !network_->strikes(&LinkOptions::loss, host, *peer_host_)) {
    const std::vector<Descriptor*> listeners = network_->stack_of(*peer_host_).tcp_ports.takers_of(peer);
    if (listeners.empty() || network_->random.chance(network_->options.refusals)) return fail_to_connect(ECONNREFUSED);
    auto& listener = static_cast<SimTcpSocket&>(*listeners[network_->random.below(listeners.size())]);
    // Linux queues one connection more than the backlog, and ignores further requests.
    if (!host.simulation.has_cluster || listener.unaccepted_.size() <= listener.backlog_) return establish(listener);
  }
  record("TCP connect unanswered", 0, network_->events.now());
  post(back_off(first_connect_retry), &SimTcpSocket::reach_listener);
}

void SimTcpSocket::establish(SimTcpSocket& listener) {
  const auto accepted = std::make_shared<SimTcpSocket>(*network_, listener.process);
  accepted->local = peer;
  accepted->peer = local;
  accepted->peer_host_ = &host;
  accepted->timeouts_ = listener.timeouts_;
  SimTcpSocket* const earlier = std::exchange(listener.stack_.connections[{peer, local}], accepted.get());
  listener.unaccepted_.push_back(accepted);
  accepted->other_ = share();
  other_ = accepted;
  accepted->last_heard_ = last_heard_ = network_->events.now();
  backed_off_ = {};
  phase_ = Phase::established;
  // A request from the same address shows that an earlier connection is half-open.
  if (earlier != nullptr && earlier->other_ && earlier->other_->is_broken_) earlier->probe();
  listener.share()->notify_ready();
  notify_ready();
}

void SimTcpSocket::fail_to_connect(int error) noexcept {
  record(error == ETIMEDOUT ? "TCP connect timed out" : "TCP connect refused", 0, network_->events.now());
  phase_ = Phase::failed;
  mark_broken(error);
}

void SimTcpSocket::transmit(Segment segment, bool may_stall) noexcept {
  constexpr std::array names{"TCP data", "TCP end", "TCP reset", "TCP probe"};
  other_->unread_ += segment.bytes.size();
  segment.due = pick_arrival(may_stall);
  if (!outgoing_.empty()) segment.due = std::max({segment.due, outgoing_.front().due, outgoing_.back().due});
  record(names[static_cast<std::size_t>(segment.kind)], segment.bytes.size(), segment.due);
  try {
    outgoing_.push_back(std::move(segment));
  } catch (const std::bad_alloc&) {
    return Simulation::fail_for_memory();
  }
  if (outgoing_.size() == 1) post(outgoing_.front().due, &SimTcpSocket::deliver_due_segments);
}

void SimTcpSocket::probe() noexcept {
  if (!is_broken_ && (outgoing_.empty() || outgoing_.back().kind != Segment::Kind::probe))
    transmit({Segment::Kind::probe});
}

// The segments that are due together travel as one packet, since TCP joins the segments that it retransmits.
void SimTcpSocket::deliver_due_segments() {
  const Clock::time_point now = network_->events.now();
  const auto is_due = [&] { return !outgoing_.empty() && outgoing_.front().due <= now; };
  if (!is_due()) return;  // the event's segment was dropped
  if (backed_off_ >= retry_limit()) return abort(ETIMEDOUT);
  if (!network_->reaches(host, *peer_host_) || network_->strikes(&LinkOptions::loss, host, *peer_host_))
    return retransmit_later();

  const bool is_acknowledged = network_->reaches(*peer_host_, host);
  // A waker of the receiver may close both ends.
  for (const std::shared_ptr<SimTcpSocket> receiver = other_; is_due();) {
    if (outgoing_.front().kind == Segment::Kind::probe && !is_acknowledged) return retransmit_later();
    const Segment segment = std::move(outgoing_.front());
    outgoing_.pop_front();
    backed_off_ = {};
    receiver->take(segment);
  }
  if (!outgoing_.empty()) post(outgoing_.front().due, &SimTcpSocket::deliver_due_segments);
  if (!is_acknowledged) return probe();
  last_heard_ = now;
  watch_peer();
}

void SimTcpSocket::retransmit_later() noexcept {
  Segment& first = outgoing_.front();
  record("TCP segment lost", first.bytes.size(), network_->events.now());
  if (is_broken_) return drop_outgoing();
  first.due = back_off(first_retransmission);
  post(first.due, &SimTcpSocket::deliver_due_segments);
}

void SimTcpSocket::take(const Segment& segment) {
  if (segment.kind == Segment::Kind::reset) return abort(ECONNRESET);
  if (is_broken_) {
    if (!std::exchange(owes_reset_, true)) transmit({Segment::Kind::reset});
    return;
  }
  last_heard_ = network_->events.now();
  if (segment.kind == Segment::Kind::end) has_received_end_ = true;
  arrived_ += segment.bytes;
  if (is_closed_) {
    owes_reset_ = !arrived_.empty();
    reset_if_unread();
  }
  notify_ready();
}

// A closed socket answers unread bytes with a reset. A real socket then drops the bytes that it has not sent yet, so
// the reset also replaces a random segment that is on its way to the peer.
void SimTcpSocket::reset_if_unread() noexcept {
  if (arrived_.empty() || std::exchange(is_broken_, true)) return;
  if (!outgoing_.empty()) outgoing_[network_->random.below(outgoing_.size())].kind = Segment::Kind::reset;
  transmit({Segment::Kind::reset});
}

void SimTcpSocket::mark_broken(int error) noexcept {
  is_broken_ = true;
  unreported_error_ = error == ECONNRESET && has_received_end_ ? EPIPE : error;
  notify_ready();
}

void SimTcpSocket::abort(int error) noexcept {
  const bool was_broken = std::exchange(is_broken_, true);
  drop_outgoing();
  if (was_broken) return;
  if (error == ETIMEDOUT) record("TCP connection timed out", 0, network_->events.now());
  mark_broken(error);
}

void SimTcpSocket::drop_outgoing(std::size_t kept) noexcept {
  ROUSE_ASSERT(is_broken_, "a working connection loses no segment");
  while (outgoing_.size() > kept) outgoing_.pop_back();
  backed_off_ = {};
  if (!other_) return;
  // No reset will tell the peer. It finds out if it awaits an acknowledgement or room to write, or by keep-alive.
  if (std::exchange(owes_reset_, false) || unread_ == network_->options.window) other_->probe();
  other_->watch_peer();
}

// Some of the segments may have left the host already.
void SimTcpSocket::fall_silent() noexcept {
  is_broken_ = true;
  drop_outgoing(backed_off_ > Clock::duration() ? 0 : network_->random.below(outgoing_.size() + 1));
}

void SimTcpSocket::reset_if_connected_to(const SimHost& other_host) noexcept {
  if (other_ && peer_host_ == &other_host) abort(ECONNRESET);
}

// Each write that fills the window again moves the deadline.
void SimTcpSocket::time_out_if_window_stayed_full() noexcept {
  if (is_broken_ || full_window_deadline_ > network_->events.now()) return;
  if (other_->unread_ == network_->options.window) abort(ETIMEDOUT);
}

// Keep-alive has events only while its probes would fail. Probes that went on for ever would hide a deadlock.
void SimTcpSocket::watch_peer() noexcept {
  if (!wants_keep_alive() || next_keep_alive_ || (has_round_trip() && !other_->is_broken_)) return;
  const Clock::time_point now = network_->events.now();
  const Clock::duration idle = timeouts_.keep_alive.idle;
  unanswered_keep_alives_ = 0;
  next_keep_alive_ = Duration(idle - ((now - last_heard_) % idle)).after(now);
  post(*next_keep_alive_, &SimTcpSocket::send_keep_alive);
}

void SimTcpSocket::send_keep_alive() {
  const Clock::time_point now = network_->events.now();
  if (!next_keep_alive_ || *next_keep_alive_ > now) return;  // the options have changed since the event was posted
  next_keep_alive_.reset();
  if (!wants_keep_alive() || !outgoing_.empty()) return;  // retransmission takes over while there is something to send
  if (now - last_heard_ < timeouts_.keep_alive.idle) return watch_peer();
  // `TCP_USER_TIMEOUT` takes the place of the number of probes.
  const Clock::duration silence = timeouts_.keep_alive.idle + (unanswered_keep_alives_ * timeouts_.keep_alive.interval);
  const bool gives_up = timeouts_.user_timeout.count() > 0
                            ? unanswered_keep_alives_ > 0 && silence >= timeouts_.user_timeout
                            : unanswered_keep_alives_ >= timeouts_.keep_alive.probes;
  if (gives_up) return abort(ETIMEDOUT);
  ++unanswered_keep_alives_;
  if (has_round_trip()) return probe();
  record("TCP keep-alive unanswered", 0, now);
  next_keep_alive_ = Duration(timeouts_.keep_alive.interval).after(now);
  post(*next_keep_alive_, &SimTcpSocket::send_keep_alive);
}

}  // namespace rouse::detail
