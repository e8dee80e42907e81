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

/// Is told once that a task is complete. It manages its own lifetime.
class DoneListener {
 public:
  virtual void task_done() noexcept = 0;
  DoneListener* next_listener = nullptr;

 protected:
  ~DoneListener() = default;
};

/// A place in a registry of live tasks.
struct RegistryLink : ListLinks<RegistryLink> {
  static constexpr std::uint16_t nowhere = std::numeric_limits<std::uint16_t>::max();
  std::uint16_t registry = nowhere;  ///< The one that it is in, or will be in if its first poll is not its last.
};

/// What few tasks need.
struct TaskExtras;
struct DeleteExtras {
  void operator()(TaskExtras* extras) const noexcept;
};
using OwnedExtras = std::unique_ptr<TaskExtras, DeleteExtras>;

/// A copy of a name, made before the task so that nothing can fail once that exists.
class TaskName {
 public:
  explicit TaskName(std::string_view name) : extras_(name.empty() ? nullptr : copy(name)) {}

 private:
  friend class TaskHeader;
  static TaskExtras* copy(std::string_view name);
  OwnedExtras extras_;
};

class TaskHeader : public BasicErasedFuture<Wakeable>, public RegistryLink, public Pooled {
 public:
  void retain() noexcept final;
  void release() noexcept final;
  void wake_by_ref() noexcept final;
  void wake_and_release() noexcept final;

  /// From any thread.
  void cancel() noexcept;
  /// `wake_and_release`, but never by way of a worker's next slot.
  void deliver_wake() noexcept { discharge(state.wake_and_release()); }
  /// Enqueues or destroys the task, if that is the duty.
  void discharge(TaskState::Duty duty) noexcept;

  // For the worker that runs it.

  /// Publishes the outcome and tells the listeners. The task may be gone afterwards.
  void finish(int own_references = 0) noexcept;

  // For its handle.

  /// True if the task is complete. If not, `waker` will be called when it is.
  bool join(const Waker& waker) noexcept;
  /// Throws `Cancelled` on a thread that is inside `exit()`, if the task can therefore never end.
  void refuse_endless_wait() const;
  void add_listener(DoneListener& listener) noexcept;
  const DoneListener* latest_listener() const noexcept { return listeners_; }
  void drop_handle() noexcept;
  /// Points to an `Outcome<T>`.
  virtual void* outcome() noexcept = 0;

  /// Only before it is started.
  void set_name(TaskName name) noexcept {
    extras_ = std::move(name.extras_);
    is_named = extras_ != nullptr;
  }
  std::string_view name() const noexcept;
  /// Only once it has a `registry`, and while its scheduler lives.
  std::uint64_t id() const noexcept;
  /// That of the task whose scope it is in, or 0.
  virtual std::uint64_t parent_id() const noexcept { return 0; }

  // For the histogram of delays. Times are nanoseconds, and 0 is none.

  /// Only before it is started.
  void make_room_for_wake_time() noexcept;
  /// An earlier one that has not been taken stays.
  void note_wake_time(std::int64_t now) noexcept;
  std::int64_t take_wake_time() noexcept;

  // These share a byte, and do not change once the task is in a registry.

  /// It holds one of the `max_tasks` places.
  bool counted : 1 = false;
  /// Shutdown leaves it alone: its parent cancels it, or shielded code spawned it too late.
  bool exempt_from_shutdown : 1 = false;
  /// A task on a worker waits for it, so the workers are still there for it when the runtime has closed.
  bool has_parent_on_worker : 1 = false;
  bool is_named : 1 = false;
  bool is_scope_child : 1 = false;
  bool is_registered : 1 = false;  ///< It is in its registry.

  bool outcome_taken = false;
  std::uint32_t serial = 0;  ///< Among the tasks of its registry.

  TaskState state;
  /// Valid until the task is complete.
  Scheduler* const scheduler;
  const std::source_location spawned_at;

 protected:
  TaskHeader(Scheduler& home, std::source_location place) noexcept : scheduler(&home), spawned_at(place) {}
  virtual ~TaskHeader() = default;

  /// For a task that has failed: its handle may be dropped when the runtime is long gone.
  void remember_handler(const std::exception_ptr& exception) noexcept;

 private:
  void dispose_of_outcome() noexcept;
  void call_listeners() noexcept;
  bool replace_joiner(Waker waker) noexcept;

  /// Holds a reference. A plain pointer, because the handle compares it while a worker may be waking it.
  Wakeable* joiner_ = nullptr;
  DoneListener* listeners_ = nullptr;
  OwnedExtras extras_;
};

}  // namespace rouse::detail
