// What the two ends of a oneshot share, in one block from the pool.
//
//   empty --publish--> full --take, or the receiver goes--> closed
//   empty --either end goes--> closed
//
// Any thread may use a oneshot. One spin lock guards the waiters and each change of the stage. The value belongs to the
// sender until `publish`, and then to whoever moves the stage on from `full`. No stage comes twice, so an end that sees
// that it has nothing to close goes without taking the lock.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include <rouse/detail/coro/pool.hpp>
#include <rouse/detail/sync/wait_list.hpp>

namespace rouse::detail {

/// The part that does not depend on the type of the value. The ends point to this part, so that they can be members of
/// that very type.
class OneshotState {
 public:
  enum class Stage : std::uint8_t { empty, full, closed };

  struct DropSender {
    void operator()(OneshotState* state) const noexcept {
      if (state->stage() == Stage::empty) state->close_unless_full();
      state->release();
    }
  };
  struct DropReceiver {
    void operator()(OneshotState* state) const noexcept {
      if (state->stage() != Stage::closed) state->close_and_discard();
      state->release();
    }
  };
  using SenderPointer = std::unique_ptr<OneshotState, DropSender>;
  using ReceiverPointer = std::unique_ptr<OneshotState, DropReceiver>;

  /// The acquire pairs with the release of each change.
  Stage stage() const noexcept { return stage_.load(std::memory_order_acquire); }

  /// Returns false if the receiver is gone, and the value then still belongs to the sender.
  bool publish() noexcept {
    Locked locked(lock_);
    if (stage() != Stage::empty) return false;
    change_stage(Stage::full, locked);
    return true;
  }

  /// Returns the stage as it was. After `full` the caller owns the value. After `empty`, unless `waiter` is null,
  /// `waker` will be called when the stage changes.
  Stage take(Waiter* waiter, const Waker& waker) noexcept {
    Locked locked(lock_);
    const Stage before = stage();
    if (before == Stage::empty) {
      if (waiter) waiters_.wait(*waiter, waker, locked);
    } else {
      if (waiter) waiter->is_waiting = false;  // The end of `empty` has unlinked every waiter.
      stage_.store(Stage::closed, std::memory_order_release);
    }
    return before;
  }

  /// Returns true if the stage is not `empty`. Otherwise `waker` will be called when it changes.
  bool poll_closed(Waiter& waiter, const Waker& waker) noexcept;
  void withdraw(Waiter& waiter) noexcept;

  /// The caller has the sender's pointer, which keeps the state alive. So the increment can be relaxed.
  SenderPointer copy_sender() noexcept {
    references_.fetch_add(1, std::memory_order_relaxed);
    return SenderPointer(this);
  }

 protected:
  virtual ~OneshotState() = default;

 private:
  virtual void destroy_value() noexcept = 0;

  void close_unless_full() noexcept;
  void close_and_discard() noexcept;

  void change_stage(Stage next, Locked& locked) noexcept {
    stage_.store(next, std::memory_order_release);
    waiters_.wake_all(locked);
  }

  /// The load and the decrement pair with the other end's decrement, so that end is done before the state is destroyed.
  void release() noexcept {
    if (references_.load(std::memory_order_acquire) == 1 || references_.fetch_sub(1, std::memory_order_acq_rel) == 1)
      delete this;
  }

  WaitList waiters_;  ///< The receiver's futures and the sender's `closed()` all wait for the end of `empty`.
  SpinLock lock_;
  Atomic<Stage> stage_{Stage::empty};
  Atomic<std::uint8_t> references_{2};
};

template <class T>
class OneshotCell final : public OneshotState, public Pooled {
 public:
  OneshotCell() noexcept {}  // NOLINT(modernize-use-equals-default): the union would delete it

  template <class U>
  void emplace(U&& from) {
    std::construct_at(std::addressof(value), std::forward<U>(from));
  }

  /// Passes the value to `use` as an rvalue, destroys it, and returns what `use` returned.
  template <class Use>
  auto consume(Use use) {
    const auto destroy = [](OneshotCell* cell) { cell->destroy_value(); };
    const std::unique_ptr<OneshotCell, decltype(destroy)> guard(this);
    return use(std::move(value));
  }

 private:
  ~OneshotCell() override {}  // NOLINT(modernize-use-equals-default): the union would delete it
  void destroy_value() noexcept override { std::destroy_at(std::addressof(value)); }

  union {
    T value;
  };
};

}  // namespace rouse::detail
