// The list of waiters in every lock, channel, scope and descriptor.
//
// Any thread may use such a primitive. Each primitive has one spin lock, which guards its lists and the waiters in
// them. The exception is `Waiter::is_waiting`, which only the thread that polls or destroys the future touches.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <rouse/core/inspector.hpp>
#include <rouse/core/waker.hpp>
#include <rouse/detail/core/list.hpp>
#include <rouse/detail/core/spin_lock.hpp>
#include <rouse/detail/sync/waker_slot.hpp>

namespace rouse::detail {

/// A future's node in a `WaitList`. The node is a member of the future, so waiting allocates nothing.
struct Waiter : ListLinks<Waiter> {
  Waiter() noexcept = default;
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;

  WakerSlot waker;
  /// True from the future's first wait until it leaves. A wake may unlink the node, but leaves this flag set. While the
  /// flag is false no other thread knows of the node, so the future can be destroyed without taking the lock.
  bool is_waiting = false;

  // Only `Permits` uses the remaining fields.
  bool woken = false;
  std::uint16_t expiries = 0;  ///< How often a reservation has expired. An expired wake raises it to at least 1.
  // Most futures never wait, so these two are uninitialised until the first wait.
  std::size_t wants;     ///< The number of permits.
  std::uint64_t ticket;  ///< The order of arrival: an older waiter has a lower ticket.
};

class WaitList : public List<Waiter> {
 public:
  WaitList() noexcept = default;
  WaitList(const WaitList&) = delete;
  WaitList& operator=(const WaitList&) = delete;
  /// Ends the program if a future is still waiting.
  ~WaitList() {
    if (!is_empty()) [[unlikely]]
      report_early_destruction();
  }

  /// Stores the waker, and appends the waiter unless it is in the list already.
  void wait(Waiter& waiter, const Waker& waker, Locked& locked) noexcept {
    ROUSE_ASSERT(waiter.is_waiting || !waiter.is_linked(), "a waiter that is not waiting is in no list");
    waiter.is_waiting = true;
    waiter.waker.set(waker, locked);
    if (!waiter.is_linked()) push_back(waiter);
  }

  /// Ends the wait. The waiter need not be in the list.
  void leave(Waiter& waiter) noexcept {
    waiter.is_waiting = false;
    if (waiter.is_linked()) remove(waiter);
  }

  /// Unlinks and wakes every waiter.
  void wake_all(Locked& locked) noexcept {
    unlink_all([&](Waiter& waiter) { waiter.waker.wake(locked); });
  }

 private:
  static void report_early_destruction() noexcept;
};

/// What a future needs in order to wait on a primitive: a pointer to the primitive, and the future's node. If the
/// future is destroyed or moved while it waits, `withdraw` takes the node out of the primitive.
template <class Primitive, void (Primitive::*withdraw)(Waiter&) noexcept = &Primitive::withdraw, class Node = Waiter>
class Waiting {
 public:
  explicit Waiting(Primitive& target) noexcept : primitive(&target) {}
  /// The new future does not wait until it is polled.
  Waiting(Waiting&& other) noexcept : primitive(other.primitive) { other.stop(); }
  ~Waiting() { stop(); }

  void stop() noexcept {
    if (waiter.is_waiting) (primitive->*withdraw)(waiter);
    ROUSE_ASSERT(!waiter.is_waiting && !waiter.is_linked(), "a waiter that has left is in no list");
  }

  /// A future that does not wait may have outlived its primitive.
  bool can_describe_primitive(const Inspector& inspector) const noexcept {
    return waiter.is_waiting && !inspector.is_brief();
  }

  /// Describes the wait, for a primitive that has a `made_at_`. `kind` and `type_of` are those of an `Awaited`.
  void describe(Inspector& inspector, const char* what, const char* kind, const char* type_of = nullptr) const {
    if (!can_describe_primitive(inspector)) return inspector.waits_for(what);
    inspector.waits_on(what, {.kind = kind, .type_of = type_of, .made_at = primitive->made_at_});
  }

  Primitive* primitive;
  Node waiter;
};

}  // namespace rouse::detail
