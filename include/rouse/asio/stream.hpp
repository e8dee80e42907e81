#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <type_traits>
#include <utility>

#include <rouse/detail/asio/stream_job.hpp>
#include <rouse/detail/asio/stream_steps.hpp>
#include <rouse/io/stream.hpp>

namespace rouse {

/// Makes any of rouse's streams an Asio `AsyncReadStream` and `AsyncWriteStream`, for any completion token. An
/// `AsioStream` that is made from an lvalue refers to the stream, and one that is made from an rvalue owns the stream.
/// Closing or destroying it ends its operations with `operation_aborted`.
///
/// The stream's executor is a strand, so one task may read from a WebSocket while another writes. The strand runs in
/// the polls of the tasks that await its operations with `asio_token`, or else in a task of its own, for which it holds
/// a `Spawner`. An exception from one of its handlers goes to `on_unhandled_exception`.
///
/// Asio's own timers work on that executor, and so do a WebSocket's timeouts, but the first one to be armed starts a
/// thread. In a simulation that is a `UsageError`.
template <class S>
  requires Readable<S> || Writable<S>
class AsioStream {
 public:
  using executor_type = detail::StrandExecutor;
  /// Asio's layers, such as `ssl::stream`, ask for this type and for `lowest_layer`.
  using lowest_layer_type = AsioStream;

  explicit AsioStream(S&& stream)
      : strand_(detail::Strand::make()),
        shared_(detail::make_pooled<detail::SharedStream<S>>(std::forward<S>(stream))) {}
  AsioStream(AsioStream&&) noexcept = default;
  AsioStream& operator=(AsioStream&& other) noexcept {
    AsioStream old(std::move(other));
    std::swap(strand_, old.strand_);
    shared_.swap(old.shared_);
    return *this;
  }
  ~AsioStream() {
    if (shared_) abort_operations();
  }

  /// The stream's strand.
  executor_type get_executor() const {
    check_not_moved();
    return executor_type(strand_);
  }

  /// Returns this object.
  AsioStream& lowest_layer() noexcept { return *this; }
  const AsioStream& lowest_layer() const noexcept { return *this; }

  /// The stream itself. Do not read or write through it while an operation is under way.
  S& stream() {
    check_not_moved();
    return shared_->stream;
  }

  /// Aborts all operations, present and future, and closes the stream if it has a `close()`. Any thread may call this.
  void close() {
    check_not_moved();
    abort_operations();
    if constexpr (requires { shared_->stream.close(); }) shared_->stream.close();
  }

  /// Completes with how many bytes were read.
  ///
  /// Errors: `error::eof` at the end of the stream, `error::operation_aborted` after `close` or a cancellation, and the
  /// stream's.
  ///
  /// Cancel safety: an aborted call has read nothing.
  template <class Buffers, class Token>
    requires Readable<S> && boost::asio::is_mutable_buffer_sequence<Buffers>::value
  auto async_read_some(const Buffers& buffers, Token&& token) {
    return start<Token, void(detail::AsioError, std::size_t)>(token, detail::ReadStep<Buffers>{buffers});
  }

  /// Writes once and flushes, and completes with how many bytes were written.
  ///
  /// Errors: `error::operation_aborted` after `close` or a cancellation, and the stream's.
  ///
  /// Cancel safety: an aborted call has written nothing. A call that is cancelled in its flush succeeds, and its bytes
  /// go out with the next write.
  template <class Buffers, class Token>
    requires Writable<S> && boost::asio::is_const_buffer_sequence<Buffers>::value
  auto async_write_some(const Buffers& buffers, Token&& token) {
    return start<Token, void(detail::AsioError, std::size_t)>(token, detail::WriteStep<Buffers>{buffers});
  }

  /// Beast calls this when a WebSocket has timed out.
  friend void beast_close_socket(AsioStream& stream) { stream.close(); }

  /// Beast calls this after a WebSocket's closing handshake.
  ///
  /// Errors: `error::operation_aborted` after `close` or a cancellation, and the stream's.
  ///
  /// Cancel safety: the stream may have been shut down, and the bytes that were read are lost.
  template <class Token>
    requires Readable<S> && Writable<S>
  friend auto async_teardown(boost::beast::role_type role, AsioStream& stream, Token&& token) {
    return stream.start<Token, void(detail::AsioError)>(token, detail::TeardownStep{role});
  }

 private:
  template <class Token, class Signature, class Step>
  auto start(Token& token, Step step) {
    check_not_moved();
    return boost::asio::async_initiate<Token, Signature>(detail::StreamInitiation<S>{shared_, executor_type(strand_)},
                                                         token, std::move(step));
  }

  /// No job uses the stream once this has returned.
  void abort_operations() noexcept {
    {
      const std::lock_guard guard(shared_->lock);
      shared_->is_closed = true;
    }
    strand_->waker().wake_by_ref();
  }

  void check_not_moved() const {
    if (!shared_) [[unlikely]]
      detail::throw_usage_error("this AsioStream was moved from");
  }

  detail::Strand::Handle strand_;
  std::shared_ptr<detail::SharedStream<S>> shared_;
};

template <class S>
AsioStream(S&&) -> AsioStream<S>;
template <class S>
AsioStream(AsioStream<S>&&) -> AsioStream<S>;

}  // namespace rouse
