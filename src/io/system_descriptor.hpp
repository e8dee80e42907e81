// The kernel's back end for `Descriptor`. `adoption.cpp` has the members that take over or borrow a file descriptor.
//
// Any thread may call a descriptor. Several threads may poll it for the first time at once, so `registration_lock_`
// guards the registration and each change of its interest. `reactor_` is written once, before `is_registered_` is set,
// and may then be read without the lock. `release` needs no lock, because `close` has waited for all other calls.
#pragma once

#include <atomic>
#include <memory>

#include "io/descriptor.hpp"
#include "io/reactor.hpp"
#include "io/tcp_reader.hpp"

namespace rouse::detail {

/// The kind of socket that `adopt_socket` expects.
enum class Family : unsigned char { internet, local };
enum class Role : unsigned char { connection, listener, datagrams };

/// A file descriptor in non-blocking mode.
class SystemDescriptor final : public Descriptor, public std::enable_shared_from_this<SystemDescriptor> {
 public:
  /// Opens a socket that is closed on exec.
  static Result<std::shared_ptr<SystemDescriptor>> open_socket(int family, int type);
  /// Takes ownership of a new, non-blocking socket that was opened with this family and type.
  static std::shared_ptr<SystemDescriptor> own_socket(OwnedFd fd, int family, int type);

  /// Takes ownership of a descriptor of any kind, and makes it non-blocking for good.
  static Result<std::shared_ptr<SystemDescriptor>> adopt(OwnedFd fd);
  /// Takes a user's socket out of `fd`, if it is of the expected kind. A call that fails or throws has changed nothing.
  static Result<std::shared_ptr<SystemDescriptor>> adopt_socket(OwnedFd& fd, Family family, Role role);

  static Kind kind_of(int fd) noexcept;

  /// Takes ownership of a descriptor, and leaves its flags alone.
  explicit SystemDescriptor(OwnedFd socket) noexcept : fd_(socket.release()) {}
  /// Borrows a descriptor of any kind. Throws `std::system_error` if the descriptor is not open.
  explicit SystemDescriptor(int borrowed);
  ~SystemDescriptor() { close(); }

  Result<void> ensure_registered() override;
  Result<void> ensure_watched(Direction direction) override;
  Result<void> check_caller() override;
  CallResult receive(std::span<std::byte> buffer) noexcept override;
  Raw peek(std::span<std::byte> buffer) noexcept override;
  Raw check_ready(Direction direction) noexcept override;
  Raw send(std::span<const Bytes> pieces) noexcept override;
  Raw accept(std::shared_ptr<Descriptor>& accepted) noexcept override;
  Raw bind(const SocketAddress& address) noexcept override;
  Raw connect() noexcept override;
  Raw shutdown_write() noexcept override;
  Raw send_to(Bytes bytes, const NativeAddress* to) noexcept override;
  Raw receive_from(Buffer buffer, int flags, NativeAddress* from) noexcept override;
  Raw set_default_peer(const SocketAddress& address) noexcept override;
  SocketAddress present_local_address() const noexcept override;
  int take_error() noexcept override;
  Raw set_option(int level, int name, int value) noexcept override;
  int native_handle() const noexcept override { return fd_; }
  void find_local_address() noexcept override;
  Result<OwnedFd> detach() noexcept override;

 private:
  void release() noexcept override;
  /// Leaves the reactor, and returns the file descriptor.
  int unregister() noexcept;
  Result<void> make_non_blocking() noexcept;
  Result<void> register_unless_closed();
  Result<void> register_with_reactor();
  Result<void> watch_borrowed(Reactor& reactor) noexcept;

  std::atomic<int> fd_;
  bool is_borrowed_ = false;
  bool is_tcp_ = false;  ///< False for a borrowed socket, whose options are not ours to set.
  TcpReader tcp_reader_;
  /// Few servers ask for the local address of a connection, so `accept` leaves the system call until one does.
  bool lacks_local_address_ = false;
  SpinLock address_lock_;  ///< Guards `lacks_local_address_`, and `local` for as long as that is true.
  /// The `fork_generation` in which this object set `O_NONBLOCK`, if it did. The child of a `fork()` must not clear the
  /// flag, which it shares with its parent.
  std::optional<unsigned> made_non_blocking_in_;
  std::atomic<bool> is_registered_ = false;
  SpinLock registration_lock_;
  std::shared_ptr<Reactor> reactor_;
  Registration registration_;
};

template <class Socket>
Result<Socket> adopt_as(OwnedFd& fd, Family family, Role role) {
  return SystemDescriptor::adopt_socket(fd, family, role).transform([](std::shared_ptr<SystemDescriptor> socket) {
    return Socket(std::move(socket));
  });
}

}  // namespace rouse::detail
