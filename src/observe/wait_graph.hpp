// Which task waits for which. A task waits for the holder of a lock, for the task whose handle it awaits, and for the
// children of its scope. Any other wait, such as for a timer or a message, is open: anything may end it.
#pragma once

#include <cstddef>
#include <source_location>
#include <string_view>
#include <utility>
#include <vector>

#include <rouse/core/inspector.hpp>
#include <rouse/detail/task/task_header.hpp>

namespace rouse::detail {

/// To add a task, have it describe itself to the graph, and then call `add_task`. The graph never follows a pointer, so
/// the tasks may be gone by the time of `connect`.
class WaitGraph : public Inspector {
 public:
  /// A wait that is not open. Only the library's futures make these, and their texts are literals.
  struct Wait {
    std::size_t task;
    std::string_view what;
    Awaited awaited;
    std::source_location at;
    bool may_give_up;
  };

  /// An edge leads from a wait to a task. Tasks and waits are numbered from 0, in the order in which they came.
  struct Edge {
    std::size_t wait;
    std::size_t target;
  };

  struct Cycle {
    std::vector<Edge> edges;
    bool is_deadlock;
  };

  /// A task that is `cancelling` is queued, and its next poll may cancel the tasks that it awaits.
  enum class State { waiting, queued, cancelling, uninspected };

  /// A set of tasks, by their numbers.
  using Tasks = std::vector<bool>;

  /// The state of a task that is not running. `is_woken` says that a wake is on its way.
  static State state_of(const TaskHeader& task, bool is_woken = false) noexcept;

  void frame(std::string_view function, std::source_location line) override;
  void waits_for(std::string_view what) override;
  void waits_on(std::string_view what, const Awaited& awaited) override;
  void enter_branch() override;
  void leave_branch() override;
  void owns_frame(const void* frame) override;
  void owns_scope(const void* scope) override;
  void is_child_of(const void* scope) override;
  void may_give_up() override;

  /// `task` may be null if it is not inspected.
  void add_task(const TaskHeader* task, State state);
  /// Finds the edges. Call this once, after the last task is added.
  void connect();
  /// Finds cycles that share no task. If there is a deadlock, one comes first.
  std::vector<Cycle> cycles() const;
  /// The tasks that can never go on, unless another task cancels them.
  Tasks stuck_tasks() const;
  /// The cycles among the result of `stuck_tasks`.
  std::vector<Cycle> deadlocks(const Tasks& stuck) const;

  const std::vector<Wait>& waits() const noexcept { return waits_; }
  const std::vector<Edge>& edges() const noexcept { return edges_; }
  /// A measure of the work that the graph has taken, which is the same under each compiler.
  std::size_t cost() const noexcept { return nodes_.size() + frames_.size() + branches_; }

 protected:
  ~WaitGraph() = default;

 private:
  struct Node {
    const TaskHeader* task = nullptr;
    State state = State::waiting;
    const void* parent_scope = nullptr;
    bool has_open_wait = false;
  };

  /// The whole stack of the task that is being described, or one of its branches.
  struct Level {
    std::source_location at = {};
    bool may_give_up = false;
    bool has_wait = false;
  };

  struct OwnedScope {
    const void* scope;
    std::size_t task;
    bool may_give_up;
  };

  struct Targets;

  Targets find_targets() const;
  Level& level() noexcept { return inner_levels_.empty() ? outermost_ : inner_levels_.back(); }
  /// The tasks that a timeout, a `select` or a cancellation that is under way may cancel.
  Tasks cancellable_tasks() const;
  void add_cycles(const Tasks& among, bool is_deadlock, std::vector<Cycle>& cycles) const;

  Node next_;
  Level outermost_;
  std::vector<Level> inner_levels_;
  std::size_t branches_ = 0;

  std::vector<Node> nodes_;
  std::vector<Wait> waits_;
  std::vector<OwnedScope> scopes_;
  std::vector<std::pair<const void*, std::size_t>> frames_;  ///< Each frame with its task.
  std::vector<Edge> edges_;                                  ///< Sorted by their waits.
};

/// A graph that collects nothing else.
class BareWaitGraph final : public WaitGraph {};

}  // namespace rouse::detail
