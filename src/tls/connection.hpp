// Moves one connection's records between its engine and the inner stream.
//
// There are two callers, which may be on different threads: the reader, and the writer, which also flushes and shuts
// down. One mutex covers each poll, and with it the engine and the inner stream.
//
// Either caller may send: a read can produce an alert, and it also sends what a write has left behind. But the inner
// stream keeps only one waker for writing. So no wake is lost, because:
//   1. The inner stream is given a waker that wakes both callers.
//   2. A caller that may answer pending stores its own waker before it polls the inner stream.
//   3. A caller that ends a wait, by finishing a blocked send or by failing, wakes the other.
// The same goes for receiving during a handshake, which is the only time that the writer needs input.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <mutex>
#include <span>

#include <rouse/detail/core/spin_lock.hpp>
#include <rouse/detail/tls/calls.hpp>
#include <rouse/io/stream.hpp>

#include "tls/engine.hpp"

namespace rouse::detail {

class TlsConnection {
 public:
  TlsConnection(std::shared_ptr<TlsConfig> config, ReaderRef reader, WriterRef writer, int tcp_socket);

  Poll<Result<void>> poll_handshake(Context& cx);
  // A future passes its `turn`. A poll of the stream itself has none.
  Poll<Result<std::size_t>> poll_read(Context& cx, std::span<std::byte> buffer, TlsTurn* turn = nullptr);
  Poll<Result<std::size_t>> poll_write(Context& cx, std::span<const std::byte> bytes, TlsTurn* turn = nullptr);
  Poll<Result<void>> poll_flush(Context& cx, TlsTurn* turn = nullptr);
  Poll<Result<void>> poll_shutdown(Context& cx, TlsTurn* turn = nullptr);
  /// Fails both directions with `Errc::closed`. No call uses the inner stream afterwards.
  void detach() noexcept;

  /// Calls `fn(engine)` under the mutex.
  template <class Fn>
  decltype(auto) with_engine(Fn fn) {
    const std::lock_guard guard(mutex_);
    return fn(engine_);
  }

 private:
  enum class Side : unsigned char { reader, writer };
  enum class Writing : unsigned char { open, closing, closed };

  /// The target of the waker that wakes both callers.
  struct Callers final : CountedWakeable {
    void wake_by_ref() noexcept override;

    SpinLock lock;
    std::array<Waker, 2> wakers;  ///< One for each `Side`.
  };
  class Call;

  Poll<Result<void>> finish_handshake(Call& call);
  Poll<Result<void>> prepare_to_encrypt(Call& call);
  Poll<Result<void>> receive(Call& call);
  Result<void> note_received(const Result<std::size_t>& count);
  bool try_send(Call& call);
  Poll<Result<void>> send_and_flush();
  Poll<Result<void>> wait_until_sent(Call& call);
  std::error_code fail(Call& call, std::error_code error);
  void acknowledge_now() const noexcept;

  std::mutex mutex_;
  TlsEngine engine_;
  ReaderRef reader_;
  WriterRef writer_;
  Callers* callers_;
  Waker wakes_both_{callers_};

  std::array<TlsTurn, 2> turns_{};          ///< The number of the latest poll, for each `Side`.
  std::array<bool, 2> is_future_stored_{};  ///< Whether the `Side`'s stored waker came from a future.

  Result<void> read_status_;   ///< Once this is an error, each read gives it.
  Result<void> write_status_;  ///< Once this is an error, output is discarded.
  /// The length of the session ticket at the front of the output, while that waits for more output to go with.
  std::size_t held_back_ = 0;
  int tcp_socket_;
  Writing writing_ = Writing::open;
  bool is_established_ = false;
  bool has_received_ = false;
  bool expects_much_ = false;     ///< The last read of the inner stream would have filled a small buffer.
  bool needs_flush_ = false;      ///< The inner stream may have buffered some output.
  bool is_send_blocked_ = false;  ///< The last try to send was pending.
};

}  // namespace rouse::detail
