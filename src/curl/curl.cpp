#include <rouse/curl.hpp>

#include <utility>

#include "curl/transfers.hpp"

namespace rouse {
namespace detail {
namespace {

/// The pointer for a `Curl` and its futures. The last of them closes the connections at once, although a driver that
/// has been dismissed may keep the object for a little longer.
std::shared_ptr<CurlTransfers> closing_pointer(std::shared_ptr<CurlTransfers> transfers) {
  CurlTransfers* const pointer = transfers.get();
  return {pointer, [kept = std::move(transfers)](CurlTransfers*) { kept->close(); }};
}

}  // namespace

Poll<Result<void>> Perform::poll(Context& cx) {
  if (!cx.spend_budget()) return pending;
  if (!transfer_) {
    if (!transfers_) throw_usage_error("this future of Curl::perform() was moved from");
    transfer_ = transfers_->start(easy_);
    under_way_.open();
  }
  if (!transfers_->poll(*transfer_, cx.waker())) return pending;
  under_way_.close();
  if (!transfer_->result) throw_usage_error("a future of Curl::perform() was polled after it was cancelled");
  return *transfer_->result;
}

Drain<Result<void>> Perform::poll_cancel(Context& cx) noexcept {
  if (!under_way_.is_open()) return std::nullopt;
  if (!transfers_->cancel(*transfer_, cx.waker())) return pending;
  under_way_.close();
  return transfer_->result;
}

Undrained Perform::undrained_part() noexcept {
  const Undrained part = under_way_.undrained_part("Curl::perform");
  if (!part || !transfers_->belongs_to_this_process()) return part;
  if (transfers_->cancel(*transfer_, Waker())) {
    under_way_.close();
    return {};
  }
  if (!part.is_abandoned && transfers_->is_owner()) {
    fatal(
        "a running transfer was destroyed inside a callback of libcurl, which cannot remove it there: cancel its task");
  }
  return part;
}

}  // namespace detail

Curl::Curl(const std::vector<CurlOption>& options)
    : transfers_(detail::closing_pointer(std::make_shared<detail::CurlTransfers>(options))) {}

detail::Perform Curl::perform(CURL* easy) const {
  if (easy == nullptr) detail::throw_usage_error("Curl::perform() was given a null handle");
  return {transfers_, easy};
}

void Curl::resume(CURL* easy) const noexcept { transfers_->resume(easy); }

}  // namespace rouse
