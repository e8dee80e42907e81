#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

#include <rouse/detail/sync/oneshot_state.hpp>
#include <rouse/sync/channel.hpp>

namespace rouse {

/// Sends one value, from any thread. If the sender is destroyed unused, the receiver gets `Errc::closed`.
template <class T>
class OneshotSender {
  using Cell = detail::OneshotCell<Value<T>>;

 public:
  OneshotSender() noexcept = default;
  /// Not for users.
  explicit OneshotSender(detail::OneshotState& state) noexcept : state_(&state) {}
  OneshotSender(OneshotSender&&) noexcept = default;
  OneshotSender& operator=(OneshotSender&&) noexcept = default;
  ~OneshotSender() = default;

  /// Sends without waiting, and uses the sender up.
  ///
  /// Errors: `Errc::closed` if the receiver is gone, and the value then stays with the caller. If the receiver goes
  /// during the call, only a move-assignable `T` can be given back. A second call throws `UsageError`.
  template <class U = Value<T>>
    requires std::convertible_to<U, Value<T>>
  Result<void> send(U&& value = {}) {
    if (used_) detail::throw_usage_error("this oneshot's sender is used up: it sends one value");
    auto& cell = static_cast<Cell&>(detail::channel_of(state_));
    used_ = true;
    if (cell.stage() != Cell::Stage::empty) return Errc::closed;
    try {
      cell.emplace(std::forward<U>(value));
    } catch (...) {
      used_ = false;  // nothing was sent, so the caller may try again
      throw;
    }
    // The receiver may destroy this object as soon as the value arrives.
    if (cell.publish()) return {};
    // The value may now own this sender, so the copy keeps the cell alive while the value is destroyed.
    const auto kept = cell.copy_sender();
    // NOLINTNEXTLINE(bugprone-use-after-move): this assigns to the value
    cell.consume([&](Value<T>&& refused) { detail::give_back<U>(refused, value); });
    return Errc::closed;
  }

  /// True once the receiver is gone, which lets the caller give up computing the value. Also true after `send`.
  bool is_closed() const { return detail::channel_of(state_).stage() != detail::OneshotState::Stage::empty; }
  /// Waits until `is_closed` is true.
  ///
  /// Errors: none.
  ///
  /// Cancel safety: a cancelled call has no effect.
  auto closed() const ROUSE_LIFETIMEBOUND { return detail::Closed<detail::OneshotState>(detail::channel_of(state_)); }

 private:
  detail::OneshotState::SenderPointer state_;
  bool used_ = false;
};

/// The receiving end of a `oneshot`, which is itself a future of a `Result<T>`.
///
/// Errors: `Errc::closed` if there will be no value.
///
/// Cancel safety: a cancelled wait has no effect, but destroying the receiver closes the channel. Wait on `recv()` to
/// keep the receiver.
template <class T>
class [[nodiscard("the sender finds the channel closed when this is destroyed")]] OneshotReceiver {
  using Cell = detail::OneshotCell<Value<T>>;
  using Stage = detail::OneshotState::Stage;

 public:
  /// The future of `recv`.
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Recv {
   public:
    explicit Recv(detail::OneshotState& state) noexcept : waiting_(state) {}

    Poll<Result<T>> poll(Context& cx) { return poll_state(*waiting_.primitive, waiting_.waiter, cx); }
    void describe(Inspector& inspector) const {
      inspector.waits_on("a oneshot", {.kind = "oneshot", .type_of = detail::signature_with<T>()});
    }

   private:
    detail::Waiting<detail::OneshotState> waiting_;
  };

  OneshotReceiver() noexcept = default;
  /// Not for users.
  explicit OneshotReceiver(detail::OneshotState& state) noexcept : state_(&state) {}
  OneshotReceiver(OneshotReceiver&& other) noexcept : state_(std::move(other.stop_waiting())) {}
  OneshotReceiver& operator=(OneshotReceiver&& other) noexcept {
    stop_waiting() = std::move(other.stop_waiting());
    return *this;
  }
  ~OneshotReceiver() { stop_waiting(); }

  Poll<Result<T>> poll(Context& cx) { return poll_state(detail::channel_of(state_), waiter_, cx); }
  void describe(Inspector& inspector) const {
    inspector.waits_on("a oneshot", {.kind = "oneshot", .type_of = detail::signature_with<T>()});
  }

  /// Waits for the value, without giving the receiver away.
  ///
  /// Errors: `Errc::closed` if there will be no value.
  ///
  /// Cancel safety: a cancelled call has no effect.
  Recv recv() const ROUSE_LIFETIMEBOUND { return Recv(detail::channel_of(state_)); }

  /// Takes the value without waiting.
  ///
  /// Errors: `Errc::empty` if the value is yet to come, and `Errc::closed` if there will be none.
  Result<T> try_recv() const {
    auto& cell = static_cast<Cell&>(detail::channel_of(state_));
    const Stage stage = cell.take(nullptr, Waker());
    if (stage != Stage::full) return stage == Stage::empty ? Errc::empty : Errc::closed;
    return cell.consume([](Value<T>&& value) { return Result<T>(std::in_place, std::move(value)); });
  }

 private:
  static Poll<Result<T>> poll_state(detail::OneshotState& state, detail::Waiter& waiter, Context& cx) {
    if (!cx.spend_budget()) return pending;
    // A large value's box is made first, so that running out of memory does not lose the value.
    constexpr bool needs_box = detail::is_boxed<Result<T>>;
    [[maybe_unused]] std::conditional_t<needs_box, Poll<Result<T>>, Errc> box(Errc::empty);
    const Stage stage = state.take(&waiter, cx.waker());
    if (stage == Stage::empty) return pending;
    if (stage == Stage::closed) return Errc::closed;
    return static_cast<Cell&>(state).consume([&](Value<T>&& value) {
      if constexpr (needs_box) {
        // The failed result that is overwritten holds no value, and so has nothing to destroy.
        Result<T>& result = box.ready_value();
        try {
          std::construct_at(&result, std::in_place, std::move(value));
        } catch (...) {
          std::construct_at(&result, Errc::empty);
          throw;
        }
        return std::move(box);
      } else {
        return Poll<Result<T>>(std::in_place, std::in_place, std::move(value));
      }
    });
  }

  /// Also drops the waker, which would keep the task that waited alive.
  auto& stop_waiting() noexcept {
    if (waiter_.is_waiting) [[unlikely]] {
      state_->withdraw(waiter_);
      waiter_.waker.take();
    }
    return state_;
  }

  detail::OneshotState::ReceiverPointer state_;
  detail::Waiter waiter_;
};

/// Makes a channel for one value, such as a reply.
///
/// Errors: the receiver gives `Errc::closed` if there will be no value.
///
/// Cancel safety: a cancelled wait has no effect, but destroying the receiver closes the channel.
template <class T = void>
  requires Sendable<Value<T>>
std::pair<OneshotSender<T>, OneshotReceiver<T>> oneshot() {
  auto& cell = *new detail::OneshotCell<Value<T>>;
  return std::pair<OneshotSender<T>, OneshotReceiver<T>>(cell, cell);
}

}  // namespace rouse
