// The part of a task that does not depend on its future. `task_state.hpp` says who may touch which field.
#pragma once

#include <cstdint>
#include <exception>
#include <limits>
#include <memory>
#include <source_location>
#include <string_view>
#include <utility>

#include <rouse/core/context.hpp>
#include <rouse/core/inspector.hpp>
#include <rouse/detail/core/erased_future.hpp>
#include <rouse/detail/core/list.hpp>
#include <rouse/detail/coro/pool.hpp>
#include <rouse/detail/task/task_state.hpp>

namespace rouse::detail {

class Scheduler;

/// A listener is told once that a task is complete. The task does not own its listeners.
class DoneListener {
 public:
  virtual void task_done() noexcept = 0;
  DoneListener* next_listener = nullptr;

 protected:
  ~DoneListener() = default;
};

/// A task's node in a `Registry`.
struct RegistryLink : ListLinks<RegistryLink> {
  static constexpr std::uint16_t nowhere = std::numeric_limits<std::uint16_t>::max();
  /// The index of the registry that the task is in, or will be in unless its first poll is also its last.
  std::uint16_t registry = nowhere;
};

/// The fields that few tasks need, which are allocated separately.
struct TaskExtras;

/// Owns a task's extras, if it has any. A `unique_ptr` would add 2% to the time that a small program takes to compile.
class OwnedExtras {
 public:
  OwnedExtras() noexcept = default;
  /// Copies the name, unless it is empty. The name is copied before the task is made, so that nothing can fail
  /// afterwards.
  explicit OwnedExtras(std::string_view name) : pointer_(name.empty() ? nullptr : make_named(name)) {}
  OwnedExtras(const OwnedExtras&) = delete;
  OwnedExtras& operator=(OwnedExtras&& other) noexcept {
    std::swap(pointer_, other.pointer_);
    return *this;
  }
  ~OwnedExtras() {
    if (pointer_) destroy();
  }

  /// Makes the extras, unless they exist already or there is no memory.
  void try_make() noexcept;
  explicit operator bool() const noexcept { return pointer_ != nullptr; }
  TaskExtras* operator->() const noexcept { return pointer_; }

 private:
  static TaskExtras* make_named(std::string_view name);
  void destroy() noexcept;

  TaskExtras* pointer_ = nullptr;
};

/// A task's waker points to this header.
class TaskHeader : public BasicErasedFuture<Wakeable>, public RegistryLink, public Pooled {
 public:
  void retain() noexcept final;
  void release() noexcept final;
  void wake_by_ref() noexcept final;
  void wake_and_release() noexcept final;

  // For any thread that holds a reference.

  void cancel() noexcept;
  /// As `wake_and_release`, but the task never goes to a LIFO slot.
  void deliver_wake() noexcept { apply(state.wake_and_release()); }
  /// Enqueues or destroys the task, if a transition of its state has asked for that.
  void apply(TaskState::Action action) noexcept;

  // For `run_task`.

  /// Publishes the outcome and tells the listeners. The task may be gone afterwards.
  void finish(int own_references) noexcept;

  // For the task's handle.

  /// Returns true if the task is complete. Otherwise `waker` is woken when the task completes.
  bool join(const Waker& waker) noexcept;
  /// Throws if the task can never end, because the calling thread is inside `exit()`, or blocks its `LocalRuntime`.
  void refuse_endless_wait() const;
  void add_listener(DoneListener& listener) noexcept;
  const DoneListener* latest_listener() const noexcept { return listeners_; }
  void drop_handle() noexcept;
  /// Points to an `Outcome<T>`.
  virtual void* outcome() noexcept = 0;

  /// Call this only before the task is started.
  void set_name(OwnedExtras&& named) noexcept {
    extras_ = std::move(named);
    is_named = static_cast<bool>(extras_);
  }
  /// Call this only before the task is started. Only the first call has an effect.
  void choose_group(GroupIndex group) noexcept {
    if (!has_group) state.set_group(group);
    has_group = true;
  }
  std::string_view name() const noexcept;
  /// Valid once `registry` is set, and for as long as the scheduler lives.
  std::uint64_t id() const noexcept;
  /// The id of the task whose scope this task is in, or 0.
  virtual std::uint64_t parent_id() const noexcept { return 0; }

  // For the histogram of delays. Times are in nanoseconds, and 0 stands for no time.

  /// Call this only before the task is started.
  void make_room_for_wake_time() noexcept;
  /// Keeps the earliest wake time, until `take_wake_time` clears it.
  void note_wake_time(std::int64_t now) noexcept;
  std::int64_t take_wake_time() noexcept;

  // These flags share a byte, so none may change once other threads can find the task in a registry.

  /// The task counts towards `max_tasks`.
  bool holds_admission : 1 = false;
  /// A shutdown does not cancel the task, because its parent will, or because shielded code spawned it meanwhile.
  bool exempt_from_shutdown : 1 = false;
  /// The task's group has been chosen, so the task does not inherit one.
  bool has_group : 1 = false;
  bool is_named : 1 = false;
  bool is_scope_child : 1 = false;
  bool is_registered : 1 = false;

  bool outcome_taken = false;
  std::uint32_t serial = 0;  ///< The task's number among the tasks of its registry.

  TaskState state;
  /// Valid until the task is complete. Only a late spawn changes it, before the task's first poll.
  Scheduler* scheduler;
  const std::source_location spawned_at;

 protected:
  TaskHeader(Scheduler& home, std::source_location place) noexcept : scheduler(&home), spawned_at(place) {}
  virtual ~TaskHeader() = default;

  /// Keeps the scheduler's exception handler in a task that has failed, whose handle may outlive the runtime.
  void remember_handler(const std::exception_ptr& exception) noexcept;

 private:
  void dispose_of_outcome() noexcept;
  void call_listeners() noexcept;
  bool replace_joiner(Waker waker) noexcept;

  /// The waker of whoever awaits the handle, with its reference. This is not a `WakerSlot`, because the flag
  /// `listening` guards it in place of a lock, and the handle compares the pointer while a worker may be waking it.
  Wakeable* joiner_ = nullptr;
  DoneListener* listeners_ = nullptr;
  OwnedExtras extras_;
};

}  // namespace rouse::detail
