// A task's state word: its flags, its scheduling group and its reference count. Any thread may touch it, and each
// transition is one function.
//
//   spawn --> notified --begin_poll--> running --finish--> complete
//                ^                        |
//                +------ wake <-- idle <--+ end_poll
//
// A task is idle while it has none of those three flags. A wake that meets a running task sets `notified` too, and the
// end of the poll then queues the task again.
//
// The flags say who may touch the rest of the task:
//   the future      The thread that set `running`, or else the inspector that set `inspected`.
//   the outcome     The running thread, until it sets `complete`; then the handle. If there is no handle, the running
//                   thread disposes of the outcome.
//   the listeners   The handle, while `listening` is clear. If it is set, the thread that completes the task.
//
// A task that is `notified`, and neither `running` nor `complete`, is in exactly one queue. So is a task that has
// yielded or that a core has woken, although it is `running`: the queue then hands its future from one thread to the
// next.
//
// A task holds one reference to itself until it is complete, so a queue needs none. Its handle and its wakers hold the
// rest. The references that a task takes during its own poll are added only when that poll ends, so the count means
// nothing until the task is complete.
//
// Unless a comment says otherwise, each operation acquires and releases, and pairs with the others on this word.
#pragma once

#include <cstdint>

#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/core/atomics.hpp>

namespace rouse::detail {

/// A group's place in its scheduler's `GroupTable`.
using GroupIndex = std::uint8_t;

class TaskState {
 public:
  /// What the caller of a transition must do with the task next.
  enum class Action { none, enqueue, destroy, poll, drain };

  struct Completion {
    bool has_listeners;  ///< If so, the task still holds its own reference, to be released after they are called.
    bool was_last_reference;
  };

  // The group is here only because the word has room for it. It is set once at most, before the task is started, so
  // these accesses are relaxed.
  GroupIndex group() const noexcept {
    return static_cast<GroupIndex>(word_.load(std::memory_order_relaxed) / one_group);
  }
  void set_group(GroupIndex group) noexcept {
    word_.store(word_.load(std::memory_order_relaxed) + group * one_group, std::memory_order_relaxed);
  }

  // For any thread that holds a reference.

  // Relaxed is enough, because the caller's own reference keeps the task alive.
  void retain() noexcept { word_.fetch_add(reference, std::memory_order_relaxed); }
  /// Returns true if the caller must destroy the task.
  bool release() noexcept {
    const Word before = word_.fetch_sub(reference, acq_rel);
    ROUSE_ASSERT(!has(before, complete) || before >= reference, "a reference to a task is released only once");
    return is_last(before);
  }

  /// Returns true if the caller must enqueue the task. The word is written even if `notified` is set already, so that
  /// the coming poll sees what the waking thread wrote before.
  bool wake() noexcept { return is_idle(word_.fetch_or(notified, acq_rel)); }

  /// Does `wake` and `release` in one operation.
  Action wake_and_release() noexcept {
    const Word before = update([](Word word) { return (word | notified) - reference; });
    if (is_last(before)) return Action::destroy;
    return is_idle(before) ? Action::enqueue : Action::none;
  }

  /// Does `wake_and_release` and `begin_poll` in one operation, for a core that runs or queues the task itself.
  Action wake_and_begin_poll() noexcept {
    const auto can_run = [](Word word) { return is_idle(word) && !has(word, inspected); };
    const Word before = update([&](Word word) { return (word | (can_run(word) ? running : notified)) - reference; });
    if (can_run(before)) [[likely]]
      return has(before, cancelled) ? Action::drain : Action::poll;
    if (is_last(before)) return Action::destroy;
    return is_idle(before) ? Action::enqueue : Action::none;
  }

  /// Marks the task as cancelled and wakes it. Returns true if the caller must enqueue the task.
  bool cancel() noexcept {
    const Word before = update([](Word word) { return has(word, cancelled) ? word : word | cancelled | notified; });
    return !has(before, cancelled) && is_idle(before);
  }

  bool is_complete() const noexcept { return has(word_.load(std::memory_order_acquire), complete); }

  // These answers may be out of date. They serve only as hints, in reports and in assertions.
  bool looks_idle() const noexcept { return is_idle(word_.load(std::memory_order_relaxed)); }
  bool is_running() const noexcept { return has(word_.load(std::memory_order_relaxed), running); }
  bool is_notified() const noexcept { return has(word_.load(std::memory_order_relaxed), notified); }
  bool is_cancelled() const noexcept { return has(word_.load(std::memory_order_relaxed), cancelled); }

  // For the thread that has taken the task from a queue.

  /// Returns true if the task is cancelled, and must be drained instead of polled.
  bool begin_poll() noexcept {
    Word word = word_.load(std::memory_order_acquire);
    ROUSE_ASSERT(is_queued_or_running(word), "a task from a queue was woken or has yielded, and is not complete");
    // A task that has yielded, or that a core has woken, is running already. If the load missed a wake, `notified`
    // stays set and brings another poll.
    if (has(word, running)) return has(has(word, notified) ? word_.fetch_sub(notified, acq_rel) : word, cancelled);
    word = word_.fetch_add(running - notified, acq_rel);
    ROUSE_ASSERT(!has(word, running), "only one thread takes a task from a queue");
    for (unsigned attempt = 0; has(word, inspected); word = word_.load(std::memory_order_acquire)) back_off(attempt++);
    return has(word, cancelled);
  }

  /// Ends a poll that was pending. Returns true if the caller must enqueue the task. Otherwise the task belongs to
  /// whoever wakes it next, and may be gone already.
  bool end_poll(bool woke_self, int own_references) noexcept {
    const Word change = references(own_references) - running;
    const Word before = woke_self ? update([change](Word word) { return (word + change) | notified; })
                                  : word_.fetch_add(change, acq_rel);
    ROUSE_ASSERT(is_being_polled(before), "only the thread that runs a task ends its poll");
    return woke_self || has(before, notified);
  }

  /// Takes the place of `end_poll` for a task that woke itself, which the caller must enqueue. The task stays
  /// `running`. That saves two atomic operations, but nobody can inspect the task until `end_poll` or `clear_running`.
  void yield(int own_references) noexcept {
    if (own_references != 0) word_.fetch_add(references(own_references), acq_rel);
  }

  /// Opens the task to inspection, if it was queued as `running`. The caller must put it back in a queue without
  /// polling it.
  void clear_running() noexcept {
    const Word before = update([](Word word) { return (word & ~running) | notified; });
    ROUSE_ASSERT(is_queued_or_running(before), "a task from a queue was woken or has yielded, and is not complete");
  }

  /// Ends the last poll. If the task has no handle, this calls `dispose_of_outcome` first.
  template <class Dispose>
  Completion finish(int own_references, Dispose dispose_of_outcome) noexcept {
    Word word = word_.load(std::memory_order_acquire);
    ROUSE_ASSERT(is_being_polled(word), "only the thread that runs a task completes it");
    bool disposed = false;
    for (;;) {
      if (!has(word, handle) && !disposed) {
        dispose_of_outcome();
        disposed = true;
      }
      const bool has_listeners = has(word, listening);
      const Word finished = word - running + complete + references(own_references - (has_listeners ? 0 : 1));
      if (word_.compare_exchange_weak(word, finished, acq_rel, std::memory_order_acquire)) {
        return {.has_listeners = has_listeners, .was_last_reference = finished < reference};
      }
    }
  }

  // For the task's handle. The first three return false, and change nothing, once the task is complete.

  /// Takes the listeners back from the task, so that the caller may change them.
  bool claim_listeners() noexcept {
    return update_unless_complete([](Word word) { return word & ~listening; });
  }
  /// Hands the listeners to the task. If that fails, the caller still owns them.
  bool publish_listeners() noexcept {
    return update_unless_complete([](Word word) {
      ROUSE_ASSERT(!has(word, listening), "the listeners are claimed before they are published again");
      return word | listening;
    });
  }
  /// Also releases the handle's reference. If this fails, the caller must dispose of the outcome and then `release`.
  bool drop_handle() noexcept {
    return update_unless_complete([](Word word) {
      ROUSE_ASSERT(has(word, handle), "a task has one handle");
      return word - handle - reference;
    });
  }

  /// True if the task is complete and the caller holds its only reference. The caller may then destroy it at once.
  bool is_last_reference() const noexcept { return is_last(word_.load(std::memory_order_acquire)); }

  // For an inspector, which holds a reference and reads the future for a dump.

  /// Keeps the task from being polled until `end_inspection`. Fails if it is running, complete or being inspected.
  bool begin_inspection() noexcept {
    constexpr Word busy = running | complete | inspected;
    return !has(update([](Word word) { return has(word, busy) ? word : word | inspected; }), busy);
  }
  void end_inspection() noexcept {
    const Word before = word_.fetch_sub(inspected, acq_rel);
    ROUSE_ASSERT(has(before, inspected) && !has(before, complete), "a task does not complete while it is inspected");
  }

 private:
  using Word = std::uint64_t;

  static constexpr Word notified = 1;    ///< The task is queued, or will be when its poll ends.
  static constexpr Word running = 2;     ///< A thread is polling the task, or a core has queued it.
  static constexpr Word complete = 4;    ///< The future is destroyed, and the outcome is stored.
  static constexpr Word cancelled = 8;   ///< The future is to be drained instead of polled.
  static constexpr Word handle = 16;     ///< A `JoinHandle` exists.
  static constexpr Word listening = 32;  ///< Whoever completes the task must wake its joiner and call its listeners.
  static constexpr Word inspected = 64;  ///< A dump is reading the future.
  static constexpr Word one_group = 256;
  static constexpr Word reference = one_group << 8 * sizeof(GroupIndex);

  static constexpr std::memory_order acq_rel = std::memory_order_acq_rel;

  static constexpr bool has(Word word, Word flags) noexcept { return (word & flags) != 0; }
  static constexpr bool is_idle(Word word) noexcept { return !has(word, notified | running | complete); }
  static constexpr bool is_queued_or_running(Word word) noexcept { return !is_idle(word) && !has(word, complete); }
  static constexpr bool is_being_polled(Word word) noexcept {
    return (word & (running | complete | inspected)) == running;
  }
  static constexpr bool is_last(Word word) noexcept { return word < 2 * reference && has(word, complete); }
  /// The count is in the top bits, so a negative count wraps around without touching the flags.
  static constexpr Word references(int count) noexcept { return static_cast<Word>(count) * reference; }

  /// Returns the word as it was before the change. The relaxed reads only supply the next guess.
  template <class Change>
  Word update(Change change) noexcept {
    Word word = word_.load(std::memory_order_relaxed);
    while (!word_.compare_exchange_weak(word, change(word), acq_rel, std::memory_order_relaxed)) {
    }
    return word;
  }

  template <class Change>
  bool update_unless_complete(Change change) noexcept {
    for (Word word = word_.load(std::memory_order_acquire); !has(word, complete);) {
      if (word_.compare_exchange_weak(word, change(word), acq_rel, std::memory_order_acquire)) return true;
    }
    return false;
  }

  /// A new task is about to be queued. One reference is its own, and the other is its handle's.
  Atomic<Word> word_{notified | handle | 2 * reference};
};

}  // namespace rouse::detail
