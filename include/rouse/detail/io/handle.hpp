// What all sockets share: the ownership of a descriptor, and a future's place among those who wait for it.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include <rouse/detail/sync/wait_list.hpp>
#include <rouse/io/stream.hpp>

namespace rouse::detail {

class Descriptor;

enum class Direction : unsigned char { in, out };

/// Owns a descriptor, and closes it. Futures share the object behind it, so they may outlive this and then fail.
class Handle {
 public:
  Handle() noexcept = default;
  explicit Handle(std::shared_ptr<Descriptor> descriptor) noexcept : descriptor_(std::move(descriptor)) {}
  Handle(Handle&&) noexcept = default;
  Handle& operator=(Handle&& other) noexcept {
    Handle old(std::move(other));
    descriptor_.swap(old.descriptor_);
    return *this;
  }
  ~Handle() { close(); }

  /// From any thread. Whoever waits on it, or uses it later, gets `Errc::closed`.
  void close() const noexcept;
  /// The file descriptor, for options that rouse lacks. It is -1 once closed, and in a simulation.
  int native_handle() const noexcept;

 protected:
  /// Throws `UsageError` if there is none.
  const std::shared_ptr<Descriptor>& descriptor() const;

 private:
  std::shared_ptr<Descriptor> descriptor_;
};

/// One future's use of a descriptor, in one direction. Any number of them can wait at once.
class Access {
 public:
  Access(std::shared_ptr<Descriptor> descriptor, Direction direction) noexcept
      : descriptor_(std::move(descriptor)), direction_(direction) {}
  /// The new one is not waiting until it is polled.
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
