#include "tls/connection.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <utility>

#include "io/stream_errors.hpp"
#include "tls/error_codes.hpp"

namespace rouse::detail {
namespace {

/// A write encrypts at most this much, and a read receives about this much at once. Four full records share the cost
/// of a system call, and still fit in the CPU's cache.
constexpr std::size_t tls_batch = std::size_t{64} * 1024;

/// A read waits while more than this is unsent, so a peer that provokes replies and reads none cannot fill our memory.
/// A write alone never leaves this much, so two sides that both write cannot stop each other's reads.
constexpr std::size_t most_unsent = 2 * tls_batch;

}  // namespace

/// One poll by one of the two callers. It holds the mutex, and makes its wakes after releasing it.
class TlsConnection::Call {
 public:
  Call(TlsConnection& connection, Context& context, Side side, TlsTurn* turn = nullptr)
      : cx(context), connection_(connection), guard_(connection.mutex_), side_(side), is_future_(turn != nullptr) {
    TlsTurn& latest = connection_.turns_[static_cast<std::size_t>(side)];
    if (turn && *turn != 0 && *turn != latest) {
      throw_usage_error(side == Side::reader
                            ? "two calls read one TlsStream at once: use a Mutex"
                            : "two calls write, flush or shut down one TlsStream at once: use a Mutex");
    }
    ++latest;
    if (turn) *turn = latest;
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    guard_.unlock();
    other_.wake();
    if (wakes_displaced_) displaced_.wake();
  }

  /// A caller whose waker this displaces is woken, so that one of the two throws instead of hanging. Two that both poll
  /// the stream itself would only wake each other for ever.
  void store_waker() noexcept {
    const bool was_future = std::exchange(connection_.is_future_stored_[static_cast<std::size_t>(side_)], is_future_);
    const std::lock_guard guard(connection_.callers_->lock);
    if (slot(side_).will_wake(cx.waker())) return;
    if (slot(side_)) {
      displaced_ = std::move(slot(side_));
      wakes_displaced_ = was_future || is_future_;
    }
    slot(side_) = cx.waker();
  }

  void wake_other() noexcept {
    const std::lock_guard guard(connection_.callers_->lock);
    if (!other_) other_ = std::move(slot(side_ == Side::reader ? Side::writer : Side::reader));
  }

  /// Each read of the inner stream spends budget, since a peer may send records without end that hold no data. The poll
  /// itself has paid for the first.
  bool may_receive() noexcept { return !std::exchange(has_received_, true) || cx.spend_budget(); }

  Context& cx;

 private:
  Waker& slot(Side side) const noexcept { return connection_.callers_->wakers[static_cast<std::size_t>(side)]; }

  TlsConnection& connection_;
  std::unique_lock<std::mutex> guard_;
  Side side_;
  bool is_future_;
  bool has_received_ = false;
  bool wakes_displaced_ = false;
  Waker other_;
  Waker displaced_;
};

void TlsConnection::Callers::wake_by_ref() noexcept {
  std::unique_lock guard(lock);
  std::array<Waker, 2> taken = std::move(wakers);
  guard.unlock();
  for (Waker& waker : taken) waker.wake();
}

TlsConnection::TlsConnection(std::shared_ptr<TlsConfig> config, ReaderRef reader, WriterRef writer, int tcp_socket)
    : engine_(std::move(config)), reader_(reader), writer_(writer), callers_(new Callers), tcp_socket_(tcp_socket) {}

Poll<Result<void>> TlsConnection::poll_handshake(Context& cx) {
  if (!cx.spend_budget()) return pending;
  Call call(*this, cx, Side::writer);
  Poll<Result<void>> finished = finish_handshake(call);
  if (finished.is_pending() || !finished.ready_value()) return finished;

  const bool is_server = SSL_is_server(engine_.ssl()) == 1;
  // A TLS 1.3 server ends with a ticket. A client that only writes would never read it, and closing a socket with
  // unread input resets the connection, which discards the client's unsent data. So the ticket waits for the first
  // write.
  if (is_server && SSL_version(engine_.ssl()) >= TLS1_3_VERSION) held_back_ = engine_.output.size();
  if (is_server && engine_.output.size() == held_back_ && engine_.input.empty()) acknowledge_now();
  is_established_ = true;
  engine_.release_buffers();
  return wait_until_sent(call);
}

Poll<Result<std::size_t>> TlsConnection::poll_read(Context& cx, std::span<std::byte> buffer, TlsTurn* turn) {
  using Count = Result<std::size_t>;
  refuse_empty_buffer(buffer);
  if (!cx.spend_budget()) return pending;
  Call call(*this, cx, Side::reader, turn);
  while (read_status_) {
    call.store_waker();
    // If the send fails, the peer's last records may still be there to read.
    if (!try_send(call) && engine_.output.size() > most_unsent) return pending;

    const std::size_t unsent = engine_.output.size();
    const auto [count, status] = engine_.decrypt(buffer);
    if (!status) static_cast<void>(fail(call, status.error()));
    if (count > 0 || engine_.has_peer_closed()) return Count(count);
    if (!status || engine_.output.size() > unsent) continue;

    if (receive(call).is_pending()) {
      engine_.release_buffers();
      return pending;
    }
  }
  return Count(read_status_.error());
}

Poll<Result<std::size_t>> TlsConnection::poll_write(Context& cx, std::span<const std::byte> bytes, TlsTurn* turn) {
  using Count = Result<std::size_t>;
  if (!cx.spend_budget()) return pending;
  Call call(*this, cx, Side::writer, turn);
  if (writing_ != Writing::open) return Count(std::errc::broken_pipe);
  if (bytes.empty()) return Count(std::size_t{0});
  Poll<Result<void>> prepared = prepare_to_encrypt(call);
  if (prepared.is_pending()) return pending;
  if (const Result<void> status = prepared.take(); !status) return Count(status.error());

  bytes = bytes.first(std::min(bytes.size(), tls_batch));
  if (const Result<void> status = engine_.encrypt(bytes); !status) return Count(fail(call, status.error()));
  try_send(call);
  return write_status_ ? Count(bytes.size()) : Count(write_status_.error());
}

Poll<Result<void>> TlsConnection::poll_flush(Context& cx, TlsTurn* turn) {
  Call call(*this, cx, Side::writer, turn);
  return wait_until_sent(call);
}

Poll<Result<void>> TlsConnection::poll_shutdown(Context& cx, TlsTurn* turn) {
  if (!cx.spend_budget()) return pending;
  Call call(*this, cx, Side::writer, turn);
  if (writing_ == Writing::closed) return Result<void>();
  if (writing_ == Writing::open) {
    Poll<Result<void>> prepared = prepare_to_encrypt(call);
    if (prepared.is_pending() || !prepared.ready_value()) return prepared;
    if (const Result<void> status = engine_.write_close_notify(); !status) {
      return Result<void>(fail(call, status.error()));
    }
    writing_ = Writing::closing;
  }
  Poll<Result<void>> sent = wait_until_sent(call);
  if (sent.is_pending() || !sent.ready_value()) return sent;

  call.store_waker();
  Context inner(wakes_both_);
  Poll<Result<void>> shut = writer_.poll_shutdown(inner);
  if (shut.is_pending()) return pending;
  // A peer that has closed already answers close_notify with a reset, which may or may not have arrived by now.
  const std::error_code error = shut.take().error();
  if (error && error != std::errc::broken_pipe && error != std::errc::connection_reset) return Result<void>(error);
  writing_ = Writing::closed;
  return Result<void>();
}

void TlsConnection::detach() noexcept {
  std::unique_lock guard(mutex_);
  read_status_ = write_status_ = Result<void>(Errc::closed);
  guard.unlock();
  wakes_both_.wake_by_ref();
}

/// Leaves the handshake's last messages in the output.
Poll<Result<void>> TlsConnection::finish_handshake(Call& call) {
  while (engine_.is_in_handshake()) {
    if (!read_status_) return read_status_;
    if (const Result<void> status = engine_.advance_handshake(); !status) {
      return Result<void>(fail(call, status.error()));
    }
    if (!engine_.is_in_handshake()) break;
    call.store_waker();
    try_send(call);
    // After a failed send, the input may hold an alert that says why.
    if (receive(call).is_pending()) return write_status_ ? Poll<Result<void>>(pending) : write_status_;
  }
  return Result<void>();
}

/// Applies the back-pressure: nothing is encrypted until all earlier output has been sent.
Poll<Result<void>> TlsConnection::prepare_to_encrypt(Call& call) {
  Poll<Result<void>> sent = wait_until_sent(call);
  if (sent.is_pending() || !sent.ready_value()) return sent;
  return finish_handshake(call);
}

/// Reads the inner stream once. An error also goes to `read_status_`.
Poll<Result<void>> TlsConnection::receive(Call& call) {
  if (!call.may_receive()) return pending;
  const bool is_for_both = engine_.is_in_handshake();
  Context inner(is_for_both ? wakes_both_ : call.cx.waker());
  const std::span<std::byte> room = engine_.input.reserve(expects_much_ ? tls_batch + largest_block : largest_block);
  Poll<Result<std::size_t>> answer = reader_.poll_read(inner, room);
  engine_.input.commit(answer.is_ready() ? answer.ready_value().value_or(0) : 0);
  if (answer.is_pending()) return pending;
  if (is_for_both) call.wake_other();
  read_status_ = note_received(answer.ready_value());
  return read_status_;
}

Result<void> TlsConnection::note_received(const Result<std::size_t>& count) {
  if (!count) return count.error();
  if (*count == 0) return tls_error(is_established_ ? TlsErrc::truncated : TlsErrc::closed_in_handshake);
  expects_much_ = *count >= largest_block;
  if (std::exchange(has_received_, true)) return {};
  // OpenSSL would wait for five bytes, and then blame the version for most plain text.
  const int type = std::to_integer<int>(engine_.input.bytes().front());
  if (type != SSL3_RT_HANDSHAKE && type != SSL3_RT_ALERT) return tls_error(TlsErrc::not_tls);
  return {};
}

/// Returns false if the inner stream is blocked. An error goes to `write_status_`.
bool TlsConnection::try_send(Call& call) {
  if (!write_status_ || writing_ == Writing::closed) {
    engine_.output.clear();
    return true;
  }
  if (engine_.output.size() == held_back_ && !needs_flush_) return true;
  held_back_ = 0;
  Poll<Result<void>> sent = send_and_flush();
  const bool was_blocked = std::exchange(is_send_blocked_, sent.is_pending());
  if (is_send_blocked_) return false;
  if (was_blocked) call.wake_other();
  write_status_ = sent.take();
  if (!write_status_) engine_.output.clear();
  return true;
}

Poll<Result<void>> TlsConnection::send_and_flush() {
  // The output is bounded, so it needs no budget. Running out of budget would only leave bytes behind.
  Context inner(wakes_both_);
  needs_flush_ = true;
  while (!engine_.output.empty()) {
    Poll<Result<std::size_t>> answer = writer_.poll_write(inner, engine_.output.bytes());
    if (answer.is_pending()) return pending;
    const Result<std::size_t> count = answer.take();
    if (!count) return Result<void>(count.error());
    if (*count == 0) return Result<void>(Errc::closed);
    engine_.output.consume(*count);
  }
  Poll<Result<void>> flushed = writer_.poll_flush(inner);
  needs_flush_ = flushed.is_pending();
  return flushed;
}

Poll<Result<void>> TlsConnection::wait_until_sent(Call& call) {
  if (needs_flush_ || engine_.output.size() > held_back_) call.store_waker();
  if (!try_send(call)) return pending;
  return write_status_;
}

/// Ends both directions, after one try to send OpenSSL's alert. Waiting could let the peer hold up the error.
std::error_code TlsConnection::fail(Call& call, std::error_code error) {
  read_status_ = error;
  call.wake_other();
  try_send(call);
  write_status_ = error;
  engine_.output.clear();
  return error;
}

/// The server has no answer to the client's last message, so TCP would delay its acknowledgement by 40 ms. A client
/// with Nagle's algorithm would hold its first request back for that long.
void TlsConnection::acknowledge_now() const noexcept {
  const int on = 1;
  if (tcp_socket_ >= 0) setsockopt(tcp_socket_, IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
}

}  // namespace rouse::detail
