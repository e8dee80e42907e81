// The interface between the public sockets and a back end, which is the kernel or the simulator.
//
// Any thread may use a `Descriptor` of the kernel. `readiness` has a lock of its own, and every call to the back end
// runs inside `attempt`, `try_once` or `use`, so that `close` can wait for the calls that are under way. The exception
// is the setup of a socket that no user can see yet. A simulated descriptor belongs to the thread of its simulation.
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
#include <rouse/io/udp.hpp>
#include <rouse/time/clock.hpp>

#include "io/readiness.hpp"

namespace rouse::detail {

class NativeAddress;

/// A file descriptor that epoll accepts, or a simulated socket. Its calls never block. A call that would block gives
/// `-EAGAIN`, and the back end notifies `readiness` when the call is worth trying again. A call that should be repeated
/// at once gives `-EINTR`.
class Descriptor {
 public:
  enum class Kind : unsigned char { stream_socket, message_socket, not_a_socket };

  /// `send` may ignore the pieces after this many. The limit is low because `send` lists the pieces on the stack, which
  /// may be a fiber's small stack.
  static constexpr std::size_t pieces_per_call = 128;

  /// Registers the descriptor with its source of events, unless it is registered already. Each attempt calls this
  /// first.
  virtual Result<void> ensure_registered() = 0;
  /// Makes the back end report the events of `direction` from now on, starting with the present state. Each attempt
  /// that has to wait calls this. A back end that always reports them has nothing to do.
  virtual Result<void> ensure_watched(Direction) { return {}; }
  /// Refuses a caller on the wrong side of a simulation's boundary, as `ensure_registered` does, but needs no runtime.
  virtual Result<void> check_caller() { return ensure_registered(); }

  virtual CallResult receive(std::span<std::byte> buffer) noexcept = 0;
  /// As `receive`, but leaves the bytes in a stream socket.
  virtual Raw peek(std::span<std::byte>) noexcept { return -EOPNOTSUPP; }
  /// Gives `-EAGAIN` if a call in this direction would block.
  virtual Raw check_ready(Direction) noexcept { return -EOPNOTSUPP; }
  /// Sends a first part of the pieces. The first piece is empty only if the whole message is empty.
  virtual Raw send(std::span<const Bytes> pieces) noexcept = 0;
  /// `accepted` starts out null. The caller passes the same pointer again until a call succeeds, so the back end may
  /// allocate the object ahead of the connection.
  virtual Raw accept(std::shared_ptr<Descriptor>& accepted) noexcept = 0;
  /// Binds the socket, and sets `local`.
  virtual Raw bind(const SocketAddress&) noexcept { return -EOPNOTSUPP; }
  /// Begins to connect to `peer`. A repeated call says how the connection has fared.
  virtual Raw connect() noexcept = 0;
  virtual Raw shutdown_write() noexcept = 0;

  /// Sends a datagram to `to`, or to the connected peer if `to` is null.
  virtual Raw send_to(Bytes, const NativeAddress* /*to*/) noexcept { return -EOPNOTSUPP; }
  /// Gives the datagram's whole length, which may exceed the buffer's. `flags` is 0 or `MSG_PEEK`. `from` may be null.
  virtual Raw receive_from(Buffer, int /*flags*/, NativeAddress* /*from*/) noexcept { return -EOPNOTSUPP; }
  /// Connects a UDP socket. `peer` stays as it is.
  virtual Raw set_default_peer(const SocketAddress&) noexcept { return -EOPNOTSUPP; }
  /// This differs from `local` once a UDP socket that is bound to every interface has connected.
  virtual SocketAddress present_local_address() const noexcept { return local; }

  /// Gives and clears the error that no call has reported yet, as `SO_ERROR` does. Gives 0 if there is no such error.
  virtual int take_error() noexcept = 0;
  virtual Raw set_option(int level, int name, int value) noexcept = 0;
  virtual int native_handle() const noexcept = 0;
  /// Sets `local`, if the back end has put that off. The first call must come before `close`.
  virtual void find_local_address() noexcept {}
  /// Takes the place of `release` for a caller that has closed `readiness`, and wants the file descriptor left open.
  virtual Result<OwnedFd> detach() noexcept {
    release();
    return std::errc::operation_not_supported;
  }

  void close() noexcept {
    if (readiness.close()) release();
  }

  /// Spends budget and registers the descriptor, and then calls `Readiness::attempt`.
  template <class Call>
  Poll<Result<std::size_t>> attempt(Direction direction, Waiter& waiter, Context& cx, Call call) {
    if (!cx.spend_budget()) return pending;
    if (const Result<void> registered = ensure_registered(); !registered)
      return Result<std::size_t>(registered.error());
    Poll<Result<std::size_t>> answer =
        readiness.attempt(direction, waiter, cx.waker(), call, [&] { return cx.spend_budget(); });
    if (!answer.is_pending()) return answer;
    const Result<void> watched = ensure_watched(direction);
    if (watched) return pending;
    readiness.withdraw(direction, waiter);
    return Result<std::size_t>(watched.error());
  }

  /// Makes the call once, through `Readiness::try_once`.
  template <class Call>
  Result<std::size_t> try_once(Direction direction, Call call) {
    return check_caller().and_then([&] { return readiness.try_once(direction, call); });
  }

  /// Runs a call that gives a `Raw` and never has to wait, through `Readiness::use`.
  template <class Call>
  Result<void> use(Call call) {
    return readiness.use([&] { return to_result(call()).transform([](std::size_t) {}); });
  }

  Readiness readiness;
  std::array<Waiter, 2> own_waiters;  ///< The waiters of `ByteStream::poll_read` and `poll_write`.
  SocketAddress local;                ///< For a connection, call `find_local_address` first.
  // These fields are set before a user can see the descriptor, and never change afterwards.
  SocketAddress peer;
  Kind kind = Kind::stream_socket;
  bool is_listener = false;

  // The kernel reports a broken connection to one call only. From then on, the connection looks as if it had ended in
  // order.
  std::atomic<int> broken_by = 0;               ///< The `errno` that this one call got, or 0.
  std::atomic<bool> read_has_reported = false;  ///< A read has reported `broken_by`.
  std::atomic<bool> is_shut_down = false;       ///< `shutdown_write` has succeeded.

  /// The end of a pause that stands in for an event that the kernel lacks. A listener that has run out of descriptors
  /// or memory does not accept before this time, and a `UnixDatagram` that has met a full receiver is not writable.
  std::atomic<Clock::time_point> try_again_at;

 protected:
  ~Descriptor() = default;
  /// Frees the back end's resources. `close` calls this once, when no other call is under way.
  virtual void release() noexcept = 0;
};

/// Makes TCP and UDP sockets.
class Network {
 public:
  virtual Result<std::shared_ptr<Descriptor>> listen(const SocketAddress& address, const ListenOptions& options,
                                                     const SocketSetup& setup) = 0;
  /// Makes a socket for `peer`, whose `connect` has yet to be called.
  virtual Result<std::shared_ptr<Descriptor>> socket_for(const SocketAddress& peer) = 0;
  virtual Result<std::shared_ptr<Descriptor>> bind_udp(const SocketAddress& address, const UdpOptions& options,
                                                       const SocketSetup& setup) = 0;
  /// Resolves a host name, and may block to do so. The addresses have no port.
  virtual Result<std::vector<SocketAddress>> look_up(const std::string& name) = 0;

 protected:
  ~Network() = default;
};

/// The current simulation's network, or else the kernel's.
Network& current_network() noexcept;

/// Throws `UsageError` in a simulation, naming `what`.
void refuse_in_simulation(const char* what);

/// A future that repeats `call` through `Descriptor::attempt`, until the call no longer has to wait.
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
