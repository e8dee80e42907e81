#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include <rouse/core/future.hpp>
#include <rouse/core/result.hpp>
#include <rouse/detail/sync/wait_list.hpp>

namespace rouse::detail {

class StandardStream;

/// One stream object's or one future's use of a standard stream. Each has its own `waiter_`, and the last one closes
/// the `StandardStream`.
class StandardAccess {
 public:
  /// Opens a stream on the descriptor 0, 1 or 2. If that fails, each poll gives the error.
  explicit StandardAccess(int fd);
  /// The new object does not wait until it is polled.
  StandardAccess(StandardAccess&& other) noexcept { *this = std::move(other); }
  StandardAccess& operator=(StandardAccess&& other) noexcept;
  ~StandardAccess() { stop(); }

  /// Another use of the same stream.
  StandardAccess another() const { return StandardAccess(stream()); }

  Poll<Result<std::size_t>> poll_read(Context& cx, std::span<std::byte> buffer);
  Poll<Result<std::size_t>> poll_write(Context& cx, std::span<const std::byte> bytes);
  Poll<Result<void>> poll_flush(Context&) noexcept { return Result<void>(); }
  Poll<Result<void>> poll_shutdown(Context&) noexcept { return Result<void>(); }
  void describe(Inspector& inspector) const;

 private:
  explicit StandardAccess(std::shared_ptr<StandardStream> stream) noexcept : stream_(std::move(stream)) {}

  /// Throws `UsageError` if this object was moved from.
  const std::shared_ptr<StandardStream>& stream() const;
  void stop() noexcept;

  std::shared_ptr<StandardStream> stream_;
  Waiter waiter_;
};

}  // namespace rouse::detail
