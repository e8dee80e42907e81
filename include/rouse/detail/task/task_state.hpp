// A task's state word: its flags and its reference count. Each transition is one function.
//
// Who may touch what:
//   the future       the worker that set `running`, or else the inspector that set `inspected`
//   the outcome      that worker, until it sets `complete`; then the handle. With no handle, the worker disposes of it
//   the listeners    the handle while `listening` is clear; the worker that completes the task if it was set
//
// `notified` without `running` or `complete` means that the task is in exactly one queue. So is one that has yielded,
// which stays `running`: the queue hands its future from worker to worker. The task holds one reference
// to itself until it is complete, so the queue needs none. Its handle and its wakers hold the rest. References that it
// takes during its own poll are added when that ends, so the count means nothing until the task is complete.
// Unless it says otherwise, each operation acquires and releases, and pairs with the others on this word.
#pragma once

#include <cstdint>

#include <rouse/detail/core/atomics.hpp>

namespace rouse::detail {

class TaskState {
 public:
  /// What the caller has to do next.
  enum class Duty { none, enqueue, destroy, poll, drain };

  struct Completion {
    bool has_listeners;  ///< The task then still holds its own reference, to release after calling them.
    bool was_last_reference;
  };

  // Anyone who holds a reference.

  // Relaxed: the caller's reference keeps the task alive.
  void retain() noexcept { word_.fetch_add(reference, std::memory_order_relaxed); }
  /// True if the caller must destroy the task.
  bool release() noexcept { return is_last(word_.fetch_sub(reference, both)); }

  /// True if the caller must enqueue the task. It writes even if the flag is set, so that the coming poll sees what the
  /// waker wrote before.
  bool wake() noexcept { return is_idle(word_.fetch_or(notified, both)); }

  Duty wake_and_release() noexcept {
    const Word before = update([](Word word) { return (word | notified) - reference; });
    if (is_last(before)) return Duty::destroy;
    return is_idle(before) ? Duty::enqueue : Duty::none;
  }

  /// For a worker that would run the task at once: `wake_and_release` and `begin_poll` in one operation.
  Duty wake_and_begin_poll() noexcept {
    const auto can_run = [](Word word) { return is_idle(word) && !has(word, inspected); };
    const Word before = update([&](Word word) { return (word | (can_run(word) ? running : notified)) - reference; });
    if (can_run(before)) [[likely]]
      return has(before, cancelled) ? Duty::drain : Duty::poll;
    if (is_last(before)) return Duty::destroy;
    return is_idle(before) ? Duty::enqueue : Duty::none;
  }

  /// Only a hint.
  bool looks_idle() const noexcept { return is_idle(word_.load(std::memory_order_relaxed)); }

  /// True if the caller must enqueue the task.
  bool cancel() noexcept {
    const Word before = update([](Word word) { return has(word, cancelled) ? word : word | cancelled | notified; });
    return !has(before, cancelled) && is_idle(before);
  }

  /// These two are for reports.
  bool is_notified() const noexcept { return has(word_.load(std::memory_order_relaxed), notified); }
  bool is_cancelled() const noexcept { return has(word_.load(std::memory_order_relaxed), cancelled); }

  bool is_complete() const noexcept { return has(word_.load(std::memory_order_acquire), complete); }

  // The worker that took the task from a queue.

  /// True if the task is to be drained.
  bool begin_poll() noexcept {
    Word word = word_.load(std::memory_order_acquire);
    // If this misses a wake, the flag stays set and brings another poll.
    if (has(word, running)) return has(has(word, notified) ? word_.fetch_sub(notified, both) : word, cancelled);
    word = word_.fetch_add(running - notified, both);
    for (unsigned attempt = 0; has(word, inspected); word = word_.load(std::memory_order_acquire)) back_off(attempt++);
    return has(word, cancelled);
  }

  /// After a poll that was pending. True if the caller must enqueue the task; if not, it may be gone already.
  bool end_poll(bool woke_self, int own_references) noexcept {
    const Word change = references(own_references) - running;
    if (!woke_self) return has(word_.fetch_add(change, both), notified);
    update([change](Word word) { return (word + change) | notified; });
    return true;
  }

  /// In place of `end_poll`, for a task that woke itself. The caller must enqueue it. It saves two atomic operations,
  /// but the task cannot be inspected until its next `end_poll` or a `settle`.
  void yield(int own_references) noexcept {
    if (own_references != 0) word_.fetch_add(references(own_references), both);
  }

  /// For whoever has taken the task from a queue, and will put it back unpolled.
  void settle() noexcept {
    update([](Word word) { return (word & ~running) | notified; });
  }

  /// After the last poll. If there is no handle, it calls `dispose_of_outcome` first.
  template <class Dispose>
  Completion finish(int own_references, Dispose dispose_of_outcome) noexcept {
    Word word = word_.load(std::memory_order_acquire);
    bool disposed = false;
    for (;;) {
      if (!has(word, handle) && !disposed) {
        dispose_of_outcome();
        disposed = true;
      }
      const bool has_listeners = has(word, listening);
      const Word finished = word - running + complete + references(own_references - (has_listeners ? 0 : 1));
      if (word_.compare_exchange_weak(word, finished, both, std::memory_order_acquire)) {
        return {.has_listeners = has_listeners, .was_last_reference = finished < reference};
      }
    }
  }

  // The handle. Each of these fails, and changes nothing, once the task is complete.

  /// Takes the listeners back, to change them.
  bool claim_listeners() noexcept {
    return update_unless_complete([](Word word) { return word & ~listening; });
  }
  /// If this fails, the caller still owns the listeners.
  bool publish_listeners() noexcept {
    return update_unless_complete([](Word word) { return word | listening; });
  }
  /// Also releases the handle's reference. If this fails, the caller must dispose of the outcome and then release.
  bool drop_handle() noexcept {
    return update_unless_complete([](Word word) { return word - handle - reference; });
  }

  /// True if the caller's reference is the only one, so that it may destroy the task without releasing.
  bool is_last_reference() const noexcept { return is_last(word_.load(std::memory_order_acquire)); }

  // An inspector, which holds a reference.

  /// Keeps workers from polling the task until `end_inspection`. Fails if it is running, complete or being inspected.
  bool begin_inspection() noexcept {
    constexpr Word busy = running | complete | inspected;
    return !has(update([](Word word) { return has(word, busy) ? word : word | inspected; }), busy);
  }
  void end_inspection() noexcept { word_.fetch_sub(inspected, both); }

 private:
  using Word = std::uint64_t;

  static constexpr Word notified = 1;  ///< It is queued, or will be when the current poll ends.
  static constexpr Word running = 2;
  static constexpr Word complete = 4;  ///< The future is destroyed and the outcome is stored.
  static constexpr Word cancelled = 8;
  static constexpr Word handle = 16;
  static constexpr Word listening = 32;
  static constexpr Word inspected = 64;
  static constexpr Word reference = 128;

  static constexpr std::memory_order both = std::memory_order_acq_rel;

  static constexpr bool has(Word word, Word flags) noexcept { return (word & flags) != 0; }
  static constexpr bool is_idle(Word word) noexcept { return !has(word, notified | running | complete); }
  static constexpr bool is_last(Word word) noexcept { return word < 2 * reference && has(word, complete); }
  /// The count is in the top bits, so a negative one wraps around without touching the flags.
  static constexpr Word references(int count) noexcept { return static_cast<Word>(count) * reference; }

  /// Returns the word from before. The relaxed reads only make the next guess.
  template <class Change>
  Word update(Change change) noexcept {
    Word word = word_.load(std::memory_order_relaxed);
    while (!word_.compare_exchange_weak(word, change(word), both, std::memory_order_relaxed)) {
    }
    return word;
  }

  template <class Change>
  bool update_unless_complete(Change change) noexcept {
    for (Word word = word_.load(std::memory_order_acquire); !has(word, complete);) {
      if (word_.compare_exchange_weak(word, change(word), both, std::memory_order_acquire)) return true;
    }
    return false;
  }

  Atomic<Word> word_{notified | handle | 2 * reference};
};

}  // namespace rouse::detail
