#pragma once

#include <curl/curl.h>

#include <memory>
#include <utility>

#include <rouse/core/future.hpp>
#include <rouse/core/result.hpp>
#include <rouse/detail/thread/drain_guard.hpp>

namespace rouse::detail {

class CurlTransfers;
struct CurlTransfer;

/// The future that `Curl::perform` returns.
class [[nodiscard("a future does nothing until it is awaited or spawned")]] Perform {
 public:
  Perform(std::shared_ptr<CurlTransfers> transfers, CURL* easy) noexcept
      : transfers_(std::move(transfers)), easy_(easy) {}
  Perform(Perform&&) noexcept = default;
  ~Perform() { drain_if_under_way(*this); }

  Poll<Result<void>> poll(Context& cx);
  Drain<Result<void>> poll_cancel(Context& cx) noexcept;
  void describe(Inspector& inspector) const { inspector.waits_for("a transfer of libcurl"); }
  /// Cancels the transfer. A drain is needed only if libcurl is running on another thread.
  Undrained undrained_part() noexcept;

 private:
  std::shared_ptr<CurlTransfers> transfers_;
  CURL* easy_;
  std::shared_ptr<CurlTransfer> transfer_;  ///< Null until the first poll.
  DrainGuard under_way_;
};

}  // namespace rouse::detail
