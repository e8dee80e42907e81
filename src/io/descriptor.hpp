// The interface between the public sockets and a back end: the kernel's, or the simulator's.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <rouse/io/tcp.hpp>
#include <rouse/time/clock.hpp>

#include "io/readiness.hpp"

namespace rouse::detail {

/// One socket or pipe. Its calls never block: they give `-EAGAIN`, and `readiness` is told when to try again. They give
/// `-EINTR` to be repeated at once.
class Descriptor {
 public:
  enum class Kind : unsigned char { stream_socket, message_socket, not_a_socket };

  /// `send` may ignore the pieces after this many. Their list is on the stack, which may be a small fiber's.
  static constexpr std::size_t pieces_per_call = 128;

  /// Comes before each attempt. It sees to it that events will arrive.
  virtual Result<void> join() = 0;

  virtual Raw receive(std::span<std::byte> buffer) noexcept = 0;
  /// Takes a first part of the pieces, of which the first is empty only in an empty message.
  virtual Raw send(std::span<const Bytes> pieces) noexcept = 0;
  /// `accepted` starts out null, and the same one is passed until a call succeeds.
  virtual Raw accept(std::shared_ptr<Descriptor>& accepted) noexcept = 0;
  /// Begins or goes on connecting to `peer`.
  virtual Raw connect() noexcept = 0;
  virtual Raw shutdown_write() noexcept = 0;
  /// Gives and clears the error that no call has reported yet, as `SO_ERROR` does. 0 if there is none.
  virtual int take_error() noexcept = 0;
  virtual Raw set_option(int level, int name, int value) noexcept = 0;
  virtual int native_handle() const noexcept = 0;

  void close() noexcept {
    if (readiness.close()) release();
  }

  /// `Readiness::attempt`, for a poll.
  template <class Call>
  Poll<Result<std::size_t>> attempt(Direction direction, Waiter& waiter, Context& cx, Call call,
                                    std::size_t drained_below = 0) {
    if (!cx.spend_budget()) return pending;
    if (const Result<void> joined = join(); !joined) return Result<std::size_t>(joined.error());
    return readiness.attempt(direction, waiter, cx.waker(), call, drained_below, [&] { return cx.spend_budget(); });
  }

  /// `Readiness::use`, for a call that gives a `Raw`.
  template <class Call>
  Result<void> use(Call call) {
    return readiness.use([&] { return to_result(call()).transform([](std::size_t) {}); });
  }

  Readiness readiness;
  std::array<Waiter, 2> own_waiters;  ///< For `ByteStream::poll_read` and `poll_write`.
  // These are fixed before a user can see them.
  SocketAddress local;
  SocketAddress peer;
  Kind kind = Kind::stream_socket;
  bool is_tcp = false;  ///< The kernel's, on which a short read shows that nothing is left.
  bool is_listener = false;

  // The kernel reports a broken connection to one call only, and from then on it looks like one that ended in order.
  std::atomic<int> broken_by = 0;          ///< The `errno` that the call got.
  std::atomic<bool> reader_knows = false;  ///< A read has reported `broken_by`.
  std::atomic<bool> is_shut_down = false;  ///< `shutdown_write` has succeeded.

  std::atomic<Clock::time_point> accept_again_at;

 protected:
  ~Descriptor() = default;
  /// Gives up what it holds. Called once.
  virtual void release() noexcept = 0;
};

/// Makes TCP sockets.
class Network {
 public:
  virtual Result<std::shared_ptr<Descriptor>> listen(const SocketAddress& address, const ListenOptions& options) = 0;
  /// One whose `connect` has yet to be called.
  virtual Result<std::shared_ptr<Descriptor>> socket_for(const SocketAddress& peer) = 0;
  /// It may block. The addresses have no port.
  virtual Result<std::vector<SocketAddress>> look_up(const std::string& name) = 0;

 protected:
  ~Network() = default;
};

/// The simulator's, or else the kernel's.
Network& current_network() noexcept;

/// Throws `UsageError` in a simulation, naming `what`.
void refuse_in_simulation(const char* what);

/// A future of `Descriptor::attempt`.
template <class Call>
class Attempt {
 public:
  Attempt(std::shared_ptr<Descriptor> descriptor, Direction direction, Call call) noexcept
      : access_(std::move(descriptor), direction), call_(call) {}

  Poll<Result<std::size_t>> poll(Context& cx) {
    return access_.descriptor().attempt(access_.direction(), access_.waiter, cx, call_);
  }
  void describe(Inspector& inspector) const { access_.describe(inspector); }

 private:
  Access access_;
  Call call_;
};

}  // namespace rouse::detail
