// What the ends of all kinds of channel share.
#pragma once

#include <memory>
#include <utility>

#include <rouse/core/future.hpp>
#include <rouse/detail/sync/wait_list.hpp>

namespace rouse::detail {

/// A pointer to `core` that keeps it alive, and calls `on_last` when its last copy is gone.
template <class Core, class OnLast>
std::shared_ptr<Core> lease(const std::shared_ptr<Core>& core, OnLast on_last) {
  return {core.get(), [owner = core, on_last](Core*) { on_last(*owner); }};
}

template <class Core>
class End {
 public:
  /// An empty one, to be assigned to.
  End() noexcept = default;
  /// Not for users.
  explicit End(std::shared_ptr<Core> core) noexcept : core_(std::move(core)) {}

  /// False if it is empty. All else that an empty one is asked throws `UsageError`.
  explicit operator bool() const noexcept { return core_ != nullptr; }

 protected:
  Core& core() const {
    if (!core_) [[unlikely]]
      throw_usage_error("this end of a channel is empty: it was moved from, used up, or never had a channel");
    return *core_;
  }

  std::shared_ptr<Core> core_;
};

template <class Core>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] Closed {
 public:
  explicit Closed(Core& core) noexcept : waiting_(core) {}

  Poll<void> poll(Context& cx) noexcept {
    if (cx.spend_budget() && waiting_.core->poll_closed(waiting_.waiter, cx.waker())) return ready;
    return pending;
  }

  void describe(Inspector& inspector) const { inspector.waits_for("a channel's receivers to go"); }

 private:
  Waiting<Core> waiting_;
};

}  // namespace rouse::detail
