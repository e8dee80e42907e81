// The parts that all sockets share: `Handle` owns a descriptor, and `Access` lets a future wait for a descriptor.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include <rouse/detail/sync/wait_list.hpp>
#include <rouse/io/owned_fd.hpp>
#include <rouse/io/stream.hpp>

namespace rouse::detail {

class Descriptor;

enum class Direction : unsigned char { in, out };

/// Owns a descriptor, and closes it on destruction. Futures share the `Descriptor` object, so a future may outlive the
/// handle. Such a future fails with `Errc::closed`.
class Handle {
 public:
  /// Makes an empty object, to be assigned to later.
  Handle() noexcept = default;
  /// Not for users.
  explicit Handle(std::shared_ptr<Descriptor> descriptor) noexcept : descriptor_(std::move(descriptor)) {}
  Handle(Handle&&) noexcept = default;
  Handle& operator=(Handle&& other) noexcept {
    Handle old(std::move(other));
    descriptor_.swap(old.descriptor_);
    return *this;
  }
  // Nobody can ask a destroyed handle for its address, so this saves the system call that `close` makes for that.
  ~Handle() {
    if (descriptor_) close_descriptor();
  }

  /// Closes the descriptor. Any thread may call this. Calls that are waiting, and all later calls, get `Errc::closed`.
  void close() const noexcept;
  /// The file descriptor, for options that rouse lacks. The value is -1 after `close`, and in a simulation.
  int native_handle() const noexcept;

 protected:
  /// Throws `UsageError` if the handle is empty.
  const std::shared_ptr<Descriptor>& descriptor() const;
  /// As `close`, but gives you the file descriptor, which is still non-blocking and closed on exec. No call is under
  /// way on it any more, and it has left the epoll set.
  ///
  /// Errors: `Errc::closed` after `close` or `release`. A simulation has no file descriptors, so there the call throws
  /// `UsageError`.
  // The sockets make this function public.
  Result<OwnedFd> release() const;

 private:
  void close_descriptor() const noexcept;

  std::shared_ptr<Descriptor> descriptor_;
};

/// One future's use of a descriptor, in one direction. Any number of futures can wait for one descriptor at once,
/// because each has its own `waiter`.
class Access {
 public:
  Access(std::shared_ptr<Descriptor> descriptor, Direction direction) noexcept
      : descriptor_(std::move(descriptor)), direction_(direction) {}
  /// The new object does not wait until it is polled.
  Access(Access&& other) noexcept : direction_(other.direction_) {
    other.stop();
    descriptor_ = std::move(other.descriptor_);
  }
  ~Access() { stop(); }

  Poll<Result<std::size_t>> poll_read(Context& cx, std::span<std::byte> buffer);
  Poll<Result<std::size_t>> poll_write(Context& cx, std::span<const std::byte> bytes);
  Poll<Result<void>> poll_flush(Context&) noexcept { return Result<void>(); }
  Poll<Result<void>> poll_shutdown(Context& cx);
  void describe(Inspector& inspector) const;

  Descriptor& descriptor() const noexcept { return *descriptor_; }
  Direction direction() const noexcept { return direction_; }

  Waiter waiter;

 private:
  void stop() noexcept {
    if (waiter.is_waiting) withdraw();
  }
  void withdraw() noexcept;

  std::shared_ptr<Descriptor> descriptor_;
  Direction direction_;
};

}  // namespace rouse::detail
