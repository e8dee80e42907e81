// The part of `ConnectionPool` that does not depend on the type of the connections.
//
// A slot is the right to have one connection open. Each slot is unused, or lies idle with its connection, or belongs to
// a `Slot` object. Whoever connects, checks or closes holds the slot meanwhile, so the limit is never exceeded. A slot
// that is given back goes straight to the oldest waiter, which nobody can therefore overtake.
#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <optional>

#include <rouse/core/future.hpp>
#include <rouse/coro/task.hpp>
#include <rouse/sync/notify.hpp>
#include <rouse/time/clock.hpp>

namespace rouse::detail {

/// Any thread may call any function. No waker is called, and no connection is destroyed, under the lock.
class PoolSlots {
  struct Entry {
    std::shared_ptr<void> connection;
    Clock::time_point expires;
    Waker waiter;
    bool is_waiting = false;
  };
  /// An entry is first a waiter and then its slot. It moves from list to list, so that only `Take` allocates.
  using Entries = std::list<Entry>;

 public:
  /// Owns a slot, or nothing. The destructor closes the slot's connection, and gives the slot back.
  class Slot {
   public:
    Slot() noexcept = default;
    Slot(Slot&& other) noexcept = default;
    Slot& operator=(Slot&& other) noexcept;
    ~Slot();

    explicit operator bool() const noexcept { return pool_ != nullptr; }
    /// The slot's connection, which may be null.
    std::shared_ptr<void>& connection() const noexcept { return entry_->connection; }
    /// Gives the slot back with its connection, and leaves this object empty.
    void recycle() noexcept;

   private:
    friend PoolSlots;

    std::shared_ptr<PoolSlots> pool_;
    Entries::iterator entry_;
  };

  /// A future that gives a `Slot`, which is empty if the pool is closed. Cancel safety: a cancelled call had no effect.
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Take {
   public:
    explicit Take(std::shared_ptr<PoolSlots> pool) noexcept : pool_(std::move(pool)) {}
    Take(Take&&) = delete;
    ~Take();

    Poll<Slot> poll(Context& cx);
    void describe(Inspector& inspector) const { inspector.waits_for("a connection of a ConnectionPool"); }

   private:
    std::shared_ptr<PoolSlots> pool_;
    std::optional<Entries::iterator> entry_;
  };

  /// Throws `UsageError` if either is 0.
  PoolSlots(std::size_t limit, Duration idle_time);

  /// Closes each idle connection at its time, until the pool is closed.
  static Task<> reap(std::shared_ptr<PoolSlots> pool);
  void close() noexcept;
  bool is_closed() const noexcept;
  std::size_t size() const noexcept;
  std::size_t idle() const noexcept;

 private:
  /// Puts a new entry into `taken_` if there is a slot for it, and otherwise into `waiting_`. The caller holds the
  /// lock.
  Entries::iterator enter();
  /// Ends a wait, or gives back a slot together with its connection, if it has one.
  void give_back(Entries::iterator entry) noexcept;
  /// Closes the idle connections whose time is not after `time`.
  void close_expired(Clock::time_point time) noexcept;

  const std::size_t limit_;
  const Duration idle_time_;
  Notify reaper_;
  mutable std::mutex mutex_;
  Entries waiting_;  ///< Oldest first. There are waiters only while `taken_` has all the slots.
  Entries taken_;
  Entries idle_;  ///< In the order of their expiry.
  /// `reaper_` is notified of a connection that expires before this time.
  Clock::time_point next_reaping_ = Clock::time_point::min();
  bool is_closed_ = false;
};

}  // namespace rouse::detail
