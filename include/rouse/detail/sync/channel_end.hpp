// What the senders and receivers of every kind of channel have in common.
#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <rouse/core/future.hpp>
#include <rouse/detail/coro/make_pooled.hpp>
#include <rouse/detail/sync/wait_list.hpp>

namespace rouse::detail {

/// Returns a pointer to `state` with a reference count of its own, for all the senders or all the receivers. The
/// pointer keeps `state` alive, and calls `on_last` when its last copy is gone. The deleter lets go of `state` then,
/// because a weak sender keeps the deleter itself.
template <class State, class OnLast>
std::shared_ptr<State> share_among_ends(const std::shared_ptr<State>& state, OnLast on_last) {
  auto deleter = [owner = state, on_last](State*) mutable { on_last(*std::exchange(owner, nullptr)); };
  return {state.get(), std::move(deleter), PoolAllocator<State>()};
}

/// Returns the state that an end points to.
template <class Pointer>
auto& channel_of(const Pointer& end) {
  if (!end) [[unlikely]]
    throw_usage_error("this end of a channel is empty: it was moved from, used up, or never had a channel");
  return *end;
}

/// Undoes the move of a message that was then refused. If the caller passed an rvalue `T`, which makes `U` a `T`, the
/// message is moved back into it where `T` allows that.
template <class U, class T>
void give_back([[maybe_unused]] T& refused, [[maybe_unused]] U& passed) {
  if constexpr (std::same_as<U, T> && std::is_move_assignable_v<T>) passed = std::move(refused);
}

/// The base class of a sender or a receiver.
template <class State>
class ChannelEnd {
 public:
  /// Makes an empty end, which has no channel until another end is assigned to it.
  ChannelEnd() noexcept = default;
  /// Not for users.
  explicit ChannelEnd(std::shared_ptr<State> state) noexcept : state_(std::move(state)) {}

  /// False if this end is empty. Every other operation on an empty end throws `UsageError`.
  explicit operator bool() const noexcept { return state_ != nullptr; }

 protected:
  State& state() const { return channel_of(state_); }

  std::shared_ptr<State> state_;
};

/// Refers to a channel without keeping it open. It can be copied, and used from any thread.
template <class Sender, class State>
class WeakEnd {
 public:
  /// Makes a weak sender that cannot be upgraded.
  WeakEnd() noexcept = default;

  /// Returns a sender, or `std::nullopt` once the last sender is gone. That is final: an upgrade never opens a channel
  /// again.
  std::optional<Sender> upgrade() const noexcept {
    std::shared_ptr<State> state = senders_.lock();
    if (!state) return std::nullopt;
    return Sender(std::move(state));
  }

 private:
  friend Sender;
  explicit WeakEnd(const std::shared_ptr<State>& senders) : senders_(senders) { channel_of(senders); }

  std::weak_ptr<State> senders_;  ///< It watches the senders' own count, which cannot rise again from zero.
};

/// The future of a sender's `closed()`.
template <class State>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] Closed {
 public:
  explicit Closed(State& state) noexcept : waiting_(state) {}

  Poll<void> poll(Context& cx) noexcept {
    if (cx.spend_budget() && waiting_.primitive->poll_closed(waiting_.waiter, cx.waker())) return ready;
    return pending;
  }

  void describe(Inspector& inspector) const { inspector.waits_for("a channel's receivers to go"); }

 private:
  Waiting<State> waiting_;
};

}  // namespace rouse::detail
