#pragma once

#include <atomic>
#include <memory>

#include "io/descriptor.hpp"
#include "io/reactor.hpp"

namespace rouse::detail {

/// A file descriptor in non-blocking mode.
class SystemDescriptor final : public Descriptor, public std::enable_shared_from_this<SystemDescriptor> {
 public:
  /// A new socket that is closed on exec.
  static Result<std::shared_ptr<SystemDescriptor>> open_socket(int family, int type);
  /// One that is bound to `address`.
  static Result<std::shared_ptr<SystemDescriptor>> bind_socket(const SocketAddress& address, int type, bool reuse_port,
                                                               bool ipv6_only);

  /// Owns a socket.
  explicit SystemDescriptor(OwnedFd socket) noexcept : fd_(socket.release()) {}
  /// Borrows any descriptor. Throws `std::system_error` if it is not open.
  explicit SystemDescriptor(int borrowed);
  ~SystemDescriptor() { close(); }

  Result<void> join() override;
  Raw receive(std::span<std::byte> buffer) noexcept override;
  Raw send(std::span<const Bytes> pieces) noexcept override;
  Raw accept(std::shared_ptr<Descriptor>& accepted) noexcept override;
  Raw connect() noexcept override;
  Raw shutdown_write() noexcept override;
  int take_error() noexcept override;
  Raw set_option(int level, int name, int value) noexcept override;
  int native_handle() const noexcept override { return fd_; }

 private:
  void release() noexcept override;
  Result<void> make_non_blocking() noexcept;
  Result<void> join_reactor();

  std::atomic<int> fd_;
  bool is_borrowed_ = false;
  std::optional<unsigned> made_non_blocking_in_;  ///< A `fork_generation`: a child must leave its parent's flag alone.
  std::atomic<bool> has_joined_ = false;
  SpinLock joining_;
  std::shared_ptr<Reactor> reactor_;
  Registration registration_;
};

}  // namespace rouse::detail
