// What the two ends of a oneshot share, in one block from the pool.
//
//   empty --publish--> full --take, or the receiver goes--> closed
//   empty --either end goes--> closed
//
// Any thread may use a oneshot. One spin lock guards the waiters and each change of the stage. The value belongs to the
// sender until `publish`, and then to whoever moves the stage on from `full`.
//
// A reply usually takes the lock twice, to wait and to publish, and needs no other atomic operation: the sender gives
// up the state as it publishes, and a receiver that is left alone needs no lock. Both short cuts are off once `share`
// has been called.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include <rouse/detail/coro/pool.hpp>
#include <rouse/detail/sync/wait_list.hpp>

namespace rouse::detail {

/// The part that does not depend on the type of the value.
class OneshotState {
 public:
  enum class Stage : std::uint8_t { empty, full, closed };

  /// The acquire pairs with the release in `advance`.
  Stage stage() const noexcept { return stage_.load(std::memory_order_acquire); }

  // An end calls `share` before it makes a future, which may outlive the send and be polled on any thread. The accesses
  // are relaxed, because each end needs to see only its own call.
  void share() noexcept { is_shared_.store(true, std::memory_order_relaxed); }
  bool is_shared() const noexcept { return is_shared_.load(std::memory_order_relaxed); }

  /// Returns false if the receiver is gone. The value then still belongs to the sender, and `sender_leaves` has no
  /// effect.
  bool publish(bool sender_leaves) noexcept {
    Locked locked(lock_);
    if (stage() != Stage::empty) return false;
    advance(Stage::full, locked);
    if (sender_leaves) has_lost_an_end_.store(true, std::memory_order_release);  // pairs with take_if_alone()
    return true;
  }

  /// The fast path of `take`, for a caller that has the receiver to itself. Returns true if it now owns the value.
  bool take_if_alone(Waiter& waiter) noexcept {
    // The sender is done with the state only once it has released the lock, too.
    if (!has_lost_an_end_.load(std::memory_order_acquire) || lock_.is_locked() || is_shared() || stage() != Stage::full)
      return false;
    stage_.store(Stage::closed, std::memory_order_relaxed);
    waiter.is_waiting = false;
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
      if (waiter) waiters_.leave(*waiter);
      advance(Stage::closed, locked);
    }
    return before;
  }

  /// Returns true if the stage is not `empty`. Otherwise `waker` will be called when it changes.
  bool poll_closed(Waiter& waiter, const Waker& waker) noexcept;
  void withdraw(Waiter& waiter) noexcept;

 protected:
  ~OneshotState() = default;

  /// Closes the oneshot, but leaves a value that was sent unless `takes_value` is true. Returns the stage as it was.
  Stage close(bool takes_value) noexcept;

  /// Returns true if the other end has gone already. The two ends' operations pair with each other, so that both are
  /// done with the state before it is destroyed.
  bool is_last_end() noexcept {
    return has_lost_an_end_.load(std::memory_order_acquire) ||
           has_lost_an_end_.exchange(true, std::memory_order_acq_rel);
  }

 private:
  void advance(Stage next, Locked& locked) noexcept {
    stage_.store(next, std::memory_order_release);
    waiters_.wake_all(locked);
  }

  WaitList waiters_;  ///< The receiver's futures and the sender's `closed()` all wait for the end of `empty`.
  SpinLock lock_;
  Atomic<Stage> stage_{Stage::empty};
  Atomic<bool> has_lost_an_end_{false};
  Atomic<bool> is_shared_{false};
};

template <class T>
class OneshotCell final : public OneshotState, public Pooled {
 public:
  // These are the deleters of the two ends' pointers.
  struct DropSender {
    void operator()(OneshotCell* cell) const noexcept {
      if (cell->stage() == Stage::empty) cell->close(false);
      if (cell->is_last_end()) delete cell;
    }
  };
  struct DropReceiver {
    void operator()(OneshotCell* cell) const noexcept {
      if (cell->stage() != Stage::closed && cell->close(true) == Stage::full) std::destroy_at(cell->value());
      if (cell->is_last_end()) delete cell;
    }
  };

  OneshotCell() noexcept {}  // NOLINT(modernize-use-equals-default): the union would delete it
  ~OneshotCell() {}          // NOLINT(modernize-use-equals-default): likewise

  T* value() noexcept { return std::addressof(storage); }

  /// Passes the value to `use` as an rvalue, destroys it, and returns what `use` returned.
  template <class Use>
  auto consume(Use use) {
    const std::unique_ptr<T, Destroy> owned(value());
    return use(std::move(*owned));
  }

 private:
  struct Destroy {
    void operator()(T* value) const noexcept { std::destroy_at(value); }
  };

  union {
    T storage;
  };
};

}  // namespace rouse::detail
