#include <rouse/framing/copy_bidirectional.hpp>

#include <rouse/core/budget.hpp>

namespace rouse {
namespace {

/// A peer may close as soon as it has what it wants, and whether a shutdown notices is a matter of timing. If the peer
/// broke off in the middle of its own bytes, the direction that reads them reports it.
bool means_peer_has_closed(std::error_code error) noexcept {
  return error == std::errc::broken_pipe || error == std::errc::connection_reset || error == std::errc::not_connected;
}

}  // namespace

std::error_code CopyBidirectional::OneWay::advance(Context& cx) {
  if (is_shut_down) return {};
  const BranchBudget budget(cx);
  if (!total) {
    Poll<Result<std::uint64_t>> answer = copying.poll(cx);
    if (answer.is_pending()) return {};
    const Result<std::uint64_t> copied = answer.take();
    if (!copied) return copied.error();
    total = *copied;
  }
  Poll<Result<void>> answer = to.poll_shutdown(cx);
  if (answer.is_pending()) return {};
  is_shut_down = true;
  const std::error_code error = answer.take().error();
  return means_peer_has_closed(error) ? std::error_code() : error;
}

Poll<Result<CopiedBytes>> CopyBidirectional::poll(Context& cx) {
  if (!has_started_ && !cx.spend_budget()) return pending;
  has_started_ = true;
  // Both directions get their turn before an error counts, so an answer that a peer sent before it closed is passed on.
  const std::error_code forward = a_to_b_.advance(cx);
  const std::error_code backward = b_to_a_.advance(cx);
  if (forward || backward) return Result<CopiedBytes>(forward ? forward : backward);
  if (!a_to_b_.is_shut_down || !b_to_a_.is_shut_down) return pending;
  return CopiedBytes{.a_to_b = *a_to_b_.total, .b_to_a = *b_to_a_.total};
}

void CopyBidirectional::describe(Inspector& inspector) const {
  for (const OneWay* way : {&a_to_b_, &b_to_a_}) {
    if (way->is_shut_down) continue;
    inspector.enter_branch();
    way->total ? way->to.describe(inspector) : way->copying.describe(inspector);
    inspector.leave_branch();
  }
}

}  // namespace rouse
