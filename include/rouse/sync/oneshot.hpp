#pragma once

#include <concepts>
#include <optional>
#include <type_traits>
#include <utility>

#include <rouse/sync/channel.hpp>

namespace rouse {

/// Sends one value, from any thread. If the sender is destroyed unused, the receiver gets `Errc::closed`.
template <class T>
class OneshotSender {
 public:
  OneshotSender() noexcept = default;
  /// Not for users.
  explicit OneshotSender(Sender<Value<T>> sender) noexcept : sender_(std::move(sender)) {}
  OneshotSender(OneshotSender&&) noexcept = default;
  OneshotSender& operator=(OneshotSender&&) noexcept = default;
  ~OneshotSender() = default;

  /// Sends without waiting, and uses the sender up. Fails with `Errc::closed` if the receiver is gone, and the value
  /// then stays with the caller.
  template <class U = Value<T>>
    requires std::convertible_to<U, Value<T>>
  Result<void> send(U&& value = {}) {
    if (std::exchange(used_, true)) detail::throw_usage_error("this oneshot's sender is used up: it sends one value");
    // The receiver may destroy this object as soon as the value arrives, so the send uses a local sender. That is a
    // copy because `sender_` must keep the channel alive for a pending `closed()`.
    const Sender<Value<T>> sender = sender_;
    try {
      const Result<void> sent = sender.try_send(std::forward<U>(value));
      sender.close();
      return sent;
    } catch (...) {
      used_ = false;  // nothing was sent, so the caller may try again
      throw;
    }
  }

  /// True once the receiver is gone, which lets the caller give up computing the value. Also true after `send`.
  bool is_closed() const { return sender_.is_closed(); }
  /// Waits until `is_closed` is true. Cancel safety: a cancelled call had no effect.
  auto closed() const { return sender_.closed(); }

 private:
  Sender<Value<T>> sender_;
  bool used_ = false;
};

/// A future of a `Result<T>`: the value, or `Errc::closed` if there will be none.
///
/// Cancel safety: a cancelled wait had no effect, but destroying the receiver closes the channel. Wait on `recv()` to
/// keep the receiver.
template <class T>
class [[nodiscard("the sender finds the channel closed when this is destroyed")]] OneshotReceiver {
  using Inner = Receiver<Value<T>>;

 public:
  /// The future of `recv`.
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Recv {
   public:
    explicit Recv(const Inner& receiver) : inner_(receiver.recv()) {}

    Poll<Result<T>> poll(Context& cx) {
      auto answer = inner_.poll(cx);
      if (answer.is_pending()) return pending;
      if (!answer.ready_value()) return Errc::closed;
      return Poll<Result<T>>(std::in_place, std::in_place, std::move(*answer.ready_value()));
    }

    void describe(Inspector& inspector) const { inspector.waits_for("a oneshot"); }

   private:
    typename Inner::Recv inner_;
  };

  OneshotReceiver() noexcept = default;
  /// Not for users.
  explicit OneshotReceiver(Inner receiver) noexcept : receiver_(std::move(receiver)) {}
  OneshotReceiver(OneshotReceiver&& other) noexcept { *this = std::move(other); }
  OneshotReceiver& operator=(OneshotReceiver&& other) noexcept {
    own_wait_.reset();
    other.own_wait_.reset();
    receiver_ = std::move(other.receiver_);
    return *this;
  }
  ~OneshotReceiver() = default;

  Poll<Result<T>> poll(Context& cx) { return (own_wait_ ? *own_wait_ : own_wait_.emplace(receiver_)).poll(cx); }
  void describe(Inspector& inspector) const { inspector.waits_for("a oneshot"); }

  /// Waits for the value, without giving the receiver away. Cancel safety: a cancelled call had no effect.
  Recv recv() const { return Recv(receiver_); }

  /// Takes the value without waiting. Fails with `Errc::empty` if the value is yet to come.
  Result<T> try_recv() const {
    if constexpr (std::is_void_v<T>) {
      return receiver_.try_recv().transform([](std::monostate) {});
    } else {
      return receiver_.try_recv();
    }
  }

 private:
  Inner receiver_;
  std::optional<Recv> own_wait_;
};

/// Makes a channel for one value, such as a reply.
template <class T = void>
  requires Sendable<Value<T>>
std::pair<OneshotSender<T>, OneshotReceiver<T>> oneshot() {
  auto [sender, receiver] = channel<Value<T>>(1);
  return {OneshotSender<T>(std::move(sender)), OneshotReceiver<T>(std::move(receiver))};
}

}  // namespace rouse
