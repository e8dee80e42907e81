// The state behind `broadcast` and `watch`: the messages that some receiver has yet to read, each receiver at its own
// pace. The messages are in blocks. Each block counts the receivers that are at it, and the oldest is dropped once its
// count is zero.
//
// Any thread may use a ring, and one spin lock guards every change to it. A `Cursor` belongs to one receiver, which one
// task uses at a time. A message never changes once it is published, and a cursor keeps the block that it last read
// from. So a receiver reads the rest of that block without the lock, and writes nothing that others use.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <source_location>

#include <rouse/core/result.hpp>
#include <rouse/detail/sync/wait_list.hpp>

namespace rouse::detail {

class BroadcastRing : public std::enable_shared_from_this<BroadcastRing> {
 public:
  /// An array of messages. It is shared, so that a receiver can copy a message while the ring drops the block.
  using Block = std::shared_ptr<void>;

  struct Layout {
    std::size_t message_size;
    std::size_t messages_in_a_block;  ///< A power of two.
    Block (*make_block)();            ///< Null if each message comes in a block of its own.
  };

  /// A receiver's position.
  struct Cursor {
    std::uint64_t next = 0;        ///< The position of the next message to read. The first ever published is at 0.
    std::uint64_t missed = 0;      ///< How many messages the receiver lost when it last lagged.
    std::uint64_t counted_at = 0;  ///< The number of the block that counts this receiver. It may be behind `next`.
    std::uint64_t block_end = 0;   ///< The position that follows `block`, or 0 if there is no block.
    Block block = {};
  };

  /// One `send_modify` of a watch, from reading the latest value to publishing the next. It holds a second lock, which
  /// keeps out other modifications but neither `publish` nor any receiver, so a user's code may run meanwhile.
  class Modification {
   public:
    /// Throws `UsageError` if this thread is modifying the ring already.
    explicit Modification(BroadcastRing& ring);
    Modification(const Modification&) = delete;
    Modification& operator=(const Modification&) = delete;
    ~Modification() { unlock(); }

    /// A cursor that has just passed the value to modify. The ring does not count it as a receiver.
    const Cursor& original() const noexcept { return original_; }

    /// Ends the modification, and publishes as `BroadcastRing::publish` does. If a plain send has come in between, the
    /// message is dropped instead: the modification then counts as having come just before that send, which replaced
    /// its value.
    Result<void> publish(Block own_block, const void* message);

   private:
    void unlock() noexcept;

    BroadcastRing* ring_;  ///< Null once the lock is released.
    Cursor original_;
  };

  /// Returns the pointer that the senders share. With `keeps_latest`, as for `watch`, the latest message stays after
  /// every receiver has read it. Throws `std::invalid_argument` for a capacity of 0.
  static std::shared_ptr<BroadcastRing> open(std::size_t capacity, bool keeps_latest, Layout layout,
                                             std::source_location made_at);
  BroadcastRing(std::size_t capacity, bool keeps_latest, Layout layout, std::source_location made_at);
  ~BroadcastRing();

  /// Adds a receiver at the position of `beside`, or after the latest message if `beside` is null.
  Cursor subscribe(const Cursor* beside) noexcept;
  void unsubscribe(const Cursor& cursor) noexcept;

  /// Appends `own_block`, or if that is null, a copy of the bytes at `message`. Fails with `Errc::closed` if there is
  /// no receiver. With `keeps_latest` the message is stored even then.
  Result<void> publish(Block own_block, const void* message);

  /// Moves the cursor past the next message, which is then in the cursor's block. The errors are:
  /// - `Errc::empty` if there is no message yet. Unless `waiter` is null, `waker` will be called when that changes.
  /// - `Errc::closed` if there is none and every sender is gone.
  /// - `Errc::lagged` if messages were overwritten. With `skip`, the oldest remaining message is read instead.
  ///
  /// The result is `Errc()` if there is no error.
  Errc read(Cursor& cursor, bool skip, Waiter* waiter, const Waker& waker) noexcept {
    const std::uint64_t behind = unread(cursor);
    if (behind == 0 || behind > capacity_ || cursor.next >= cursor.block_end)
      return read_with_lock(cursor, skip, waiter, waker);
    // The waiter joined the list when no message was unread, so `publish` has taken it out again.
    if (waiter) waiter->is_waiting = false;
    ++cursor.next;
    return Errc();
  }

  /// Moves the cursor past the latest message, which is then in the cursor's block.
  void read_latest(Cursor& cursor) noexcept {
    const std::uint64_t end = published();
    if (end > cursor.block_end) return read_latest_with_lock(cursor);
    cursor.next = end;
  }

  bool has_unread(const Cursor& cursor) const noexcept { return cursor.next != published(); }
  std::uint64_t unread(const Cursor& cursor) const noexcept { return published() - cursor.next; }

  std::size_t receiver_count() const noexcept;
  bool is_closed() const noexcept;
  bool poll_closed(Waiter& waiter, const Waker& waker) noexcept;

  void withdraw_reader(Waiter& waiter) noexcept;
  void withdraw(Waiter& close_waiter) noexcept;

 private:
  template <class Primitive, void (Primitive::*)(Waiter&) noexcept, class>
  friend class Waiting;

  struct Slots;

  /// The acquire pairs with the release in `publish`.
  std::uint64_t published() const noexcept { return published_.load(std::memory_order_acquire); }

  /// A block that is overwritten ends up in `own_block`, which the caller destroys after releasing the lock.
  Result<void> append(Block& own_block, const void* message, Locked& locked);
  Errc read_with_lock(Cursor& cursor, bool skip, Waiter* waiter, const Waker& waker) noexcept;
  void read_latest_with_lock(Cursor& cursor) noexcept;
  void read_at(Cursor& cursor, std::uint64_t position) noexcept;

  /// The number of the block that has this position.
  std::uint64_t block_of(std::uint64_t position) const noexcept;
  /// A receiver whose block has been overwritten counts as being at the oldest block.
  std::size_t& receivers_at(std::uint64_t block) noexcept;
  // These remove and return the oldest block, which the caller destroys after releasing the lock.
  Block take_oldest() noexcept;
  /// Returns null if a receiver or a sender can still reach that block.
  Block take_unreachable() noexcept;

  mutable SpinLock lock_;
  bool has_senders_ = true;
  const bool keeps_latest_;
  const std::unique_ptr<Slots> slots_;
  std::uint64_t oldest_block_ = 0;
  std::size_t receivers_ = 0;
  std::size_t receivers_at_end_ = 0;  ///< How many receivers are at the block that is to be added next.
  WaitList readers_;
  WaitList close_waiters_;
  /// The lock of a `Modification`. It is the `this_threads_address` of the thread that holds it, or null.
  Atomic<const void*> modifier_{nullptr};

  // Receivers that wait write the fields above, so what every read needs is on another cache line.
  alignas(cache_line) Atomic<std::uint64_t> published_{0};
  const std::size_t capacity_;
  const Layout layout_;
  const std::source_location made_at_;
};

}  // namespace rouse::detail
