#include <rouse/framing/duplex.hpp>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <mutex>

namespace rouse {
namespace detail {

/// One direction of a duplex connection. The mutex guards every member.
///
/// Calling or dropping a waker may run code that uses this pipe. So each function moves wakers into a `Deferred`, which
/// it declares before its lock guard.
class MemoryPipe {
 public:
  /// The number of a future's latest poll among all the polls on its side, or 0 before the first. A gap shows that
  /// another call has overlapped with the future. A caller that is not a future passes null.
  using Turn = std::uint64_t;

  explicit MemoryPipe(std::size_t capacity) : capacity_(capacity) {}

  Poll<Result<std::size_t>> poll_read(Context& cx, std::span<std::byte> buffer, Turn* turn) {
    if (buffer.empty()) throw UsageError("a read was given an empty buffer, whose 0 bytes would look like the end");
    if (!cx.spend_budget()) return pending;
    Deferred deferred;
    const std::lock_guard guard(mutex_);
    reader_.begin_poll(turn, "two calls read one DuplexStream at once: use a Mutex");
    if (reader_.is_closed) return Result<std::size_t>(Errc::closed);
    if (bytes_.empty() && std::exchange(most_held_, 0) > large_backlog) bytes_ = std::deque<std::byte>();
    if (bytes_.empty() && !has_ended_) return reader_.wait(cx, turn, deferred);

    const std::size_t count = std::min(buffer.size(), bytes_.size());
    const auto end = bytes_.begin() + static_cast<std::ptrdiff_t>(count);
    std::copy(bytes_.begin(), end, buffer.data());
    bytes_.erase(bytes_.begin(), end);
    deferred.woken = std::move(writer_.waker);
    return count;
  }

  Poll<Result<std::size_t>> poll_write(Context& cx, std::span<const std::byte> bytes, Turn* turn) {
    if (!cx.spend_budget()) return pending;
    Deferred deferred;
    const std::lock_guard guard(mutex_);
    writer_.begin_poll(turn, "two calls write one DuplexStream at once: use a Mutex");
    if (writer_.is_closed) return Result<std::size_t>(Errc::closed);
    if (has_ended_ || reader_.is_closed) return Result<std::size_t>(std::errc::broken_pipe);
    if (bytes.empty()) return std::size_t{0};
    if (bytes_.size() == capacity_) return writer_.wait(cx, turn, deferred);

    const std::size_t count = std::min(bytes.size(), capacity_ - bytes_.size());
    bytes_.insert(bytes_.end(), bytes.data(), bytes.data() + count);
    most_held_ = std::max(most_held_, bytes_.size());
    deferred.woken = std::move(reader_.waker);
    return count;
  }

  Result<void> shutdown() noexcept {
    return change_and_wake([&] {
      has_ended_ = true;
      return writer_.is_closed ? Errc::closed : Result<void>();
    });
  }
  void close_writer() noexcept {
    change_and_wake([&] { has_ended_ = writer_.is_closed = true; });
  }
  void close_reader() noexcept {
    change_and_wake([&] {
      reader_.is_closed = true;
      bytes_.clear();
    });
  }

 private:
  /// A deque never shrinks its index of blocks. So after a backlog of this size, a read that finds no bytes replaces
  /// it.
  static constexpr std::size_t large_backlog = std::size_t{256} * 1024;

  struct Deferred {
    ~Deferred() { woken.wake(); }

    Waker woken;
    Waker dropped;
  };

  struct Side {
    void begin_poll(Turn* turn, const char* misuse) {
      if (turn && *turn != 0 && *turn != latest) throw UsageError(misuse);
      ++latest;
      if (turn) *turn = latest;
    }

    /// A future whose waker is displaced is woken, so that it throws instead of hanging. Two callers that have no turn
    /// would only wake each other for ever.
    Pending wait(const Context& cx, const Turn* turn, Deferred& deferred) noexcept {
      if (!waker.will_wake(cx.waker())) {
        (is_waker_of_future ? deferred.woken : deferred.dropped) = std::exchange(waker, cx.waker());
      }
      is_waker_of_future = turn != nullptr;
      return pending;
    }

    Waker waker;
    Turn latest = 0;
    bool is_waker_of_future = false;
    bool is_closed = false;
  };

  template <class Change>
  std::invoke_result_t<Change> change_and_wake(Change change) noexcept {
    Deferred for_reader;
    Deferred for_writer;
    const std::lock_guard guard(mutex_);
    for_reader.woken = std::move(reader_.waker);
    for_writer.woken = std::move(writer_.waker);
    return change();
  }

  std::mutex mutex_;
  std::size_t capacity_;
  std::deque<std::byte> bytes_;  ///< A deque frees its blocks as they are read, which a ring buffer would not.
  std::size_t most_held_ = 0;
  bool has_ended_ = false;
  Side reader_;
  Side writer_;
};

}  // namespace detail

namespace {

detail::MemoryPipe* checked_pipe(const std::shared_ptr<detail::MemoryPipe>& pipe) {
  if (!pipe) throw UsageError("this DuplexStream is empty: it has been moved from, or did not come from duplex()");
  return pipe.get();
}

/// One future's use of a pipe, as a `Readable` or a `Writable`.
class MemoryPipeCall {
 public:
  explicit MemoryPipeCall(const std::shared_ptr<detail::MemoryPipe>& pipe) : pipe_(pipe) { checked_pipe(pipe); }

  auto poll_read(Context& cx, std::span<std::byte> buffer) { return pipe_->poll_read(cx, buffer, &turn_); }
  auto poll_write(Context& cx, std::span<const std::byte> bytes) { return pipe_->poll_write(cx, bytes, &turn_); }
  static Poll<Result<void>> poll_flush(Context&) noexcept { return Result<void>(); }
  Poll<Result<void>> poll_shutdown(Context&) const noexcept { return pipe_->shutdown(); }

 private:
  std::shared_ptr<detail::MemoryPipe> pipe_;
  detail::MemoryPipe::Turn turn_ = 0;
};

Task<Result<std::size_t>> duplex_read(MemoryPipeCall call, Buffer buffer) {
  co_return co_await read_some(call, buffer);
}
Task<Result<void>> duplex_read_exact(MemoryPipeCall call, Buffer buffer) {
  co_return co_await read_exact(call, buffer);
}
Task<Result<std::size_t>> duplex_write(MemoryPipeCall call, Bytes bytes) { co_return co_await write_some(call, bytes); }
Task<Result<void>> duplex_write_all(MemoryPipeCall call, Bytes bytes) { co_return co_await write_all(call, bytes); }

}  // namespace

DuplexStream& DuplexStream::operator=(DuplexStream&& other) noexcept {
  DuplexStream old(std::move(other));
  in_.swap(old.in_);
  out_.swap(old.out_);
  return *this;
}

Task<Result<std::size_t>> DuplexStream::read(Buffer buffer) const { return duplex_read(MemoryPipeCall(in_), buffer); }

Task<Result<void>> DuplexStream::read_exact(Buffer buffer) const {
  return duplex_read_exact(MemoryPipeCall(in_), buffer);
}

Task<Result<std::size_t>> DuplexStream::write(Bytes bytes) const { return duplex_write(MemoryPipeCall(out_), bytes); }

Task<Result<void>> DuplexStream::write_all(Bytes bytes) const { return duplex_write_all(MemoryPipeCall(out_), bytes); }

Result<void> DuplexStream::shutdown_write() const { return checked_pipe(out_)->shutdown(); }

void DuplexStream::close() const noexcept {
  if (!in_) return;
  // A call that is woken here may destroy this stream.
  const std::shared_ptr<detail::MemoryPipe> in = in_;
  const std::shared_ptr<detail::MemoryPipe> out = out_;
  // In this order, a peer that has read the end of the stream can no longer write.
  in->close_reader();
  out->close_writer();
}

Poll<Result<std::size_t>> DuplexStream::poll_read(Context& cx, std::span<std::byte> buffer) const {
  return checked_pipe(in_)->poll_read(cx, buffer, nullptr);
}

Poll<Result<std::size_t>> DuplexStream::poll_write(Context& cx, std::span<const std::byte> bytes) const {
  return checked_pipe(out_)->poll_write(cx, bytes, nullptr);
}

Poll<Result<void>> DuplexStream::poll_flush(Context&) const {
  checked_pipe(out_);
  return Result<void>();
}

std::pair<DuplexStream, DuplexStream> duplex(std::size_t capacity) {
  if (capacity == 0) throw UsageError("duplex() needs a capacity of at least 1 byte");
  const auto forward = std::make_shared<detail::MemoryPipe>(capacity);
  const auto backward = std::make_shared<detail::MemoryPipe>(capacity);
  return {DuplexStream(backward, forward), DuplexStream(forward, backward)};
}

}  // namespace rouse
