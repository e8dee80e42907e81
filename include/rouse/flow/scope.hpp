#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include <rouse/detail/core/drain_guard.hpp>
#include <rouse/detail/flow/branch.hpp>
#include <rouse/detail/flow/child_set.hpp>
#include <rouse/flow/task_local.hpp>
#include <rouse/runtime/spawn.hpp>

namespace rouse {
namespace detail {

class ScopeState;

/// A place in a scope, which keeps that from ending while the child's task is being built.
class ChildTicket {
 public:
  /// Throws `UsageError` if the scope has ended or has no runtime.
  ChildTicket(const std::shared_ptr<ScopeState>& scope, bool isolated);
  ChildTicket(const ChildTicket&) = delete;
  ChildTicket& operator=(const ChildTicket&) = delete;
  ~ChildTicket();

  Scheduler& scheduler() const noexcept;
  std::shared_ptr<const LocalBinding> locals() const;
  bool is_shielded() const noexcept;
  std::uint64_t parent_id() const noexcept;
  void start(TaskHeader& task) noexcept;

 private:
  ScopeState& scope_;
  std::unique_ptr<ChildSet::Child> child_;
};

template <class F>
class ChildCell final : public TaskCell<WithLocals<F>> {
 public:
  template <class W>
  ChildCell(Scheduler& home, std::source_location place, const ChildTicket& ticket, W&& work)
      : TaskCell<WithLocals<F>>(home, place, ticket.locals(), ticket.is_shielded(), std::forward<W>(work)),
        parent_id_(ticket.parent_id()) {}

  std::uint64_t parent_id() const noexcept override { return parent_id_; }

 private:
  std::uint64_t parent_id_;
};

struct IdleWaiter : ListLinks<IdleWaiter> {
  Waker waker;
};

class ScopeDriver;

}  // namespace detail

/// Spawns children that their `scope` waits for. Any thread may use it, children included. A copy refers to the same
/// scope, and may be kept after that has ended.
class Scope {
 public:
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Idle {
   public:
    explicit Idle(std::shared_ptr<detail::ScopeState> state) noexcept : state_(std::move(state)) {}
    Idle(Idle&& other) noexcept : state_(std::move(other.state_)) {}
    ~Idle();

    Poll<void> poll(Context& cx);
    void describe(Inspector& inspector) const { inspector.waits_for("the children of a scope"); }

   private:
    std::shared_ptr<detail::ScopeState> state_;
    detail::IdleWaiter waiter_;
    bool has_waited_ = false;
  };

  /// Starts a child on any worker. Its result is discarded; its exception fails the scope. Throws as `rouse::spawn`
  /// does, and `UsageError` if the scope has ended.
  template <Work W>
  void spawn(W&& work, const SpawnOptions& options = {},
             std::source_location place = std::source_location::current()) const {
    start(std::forward<W>(work), false, options, place);
  }

  /// As `spawn`, but an exception goes to the runtime's handler and cancels nobody.
  template <Work W>
  void spawn_isolated(W&& work, const SpawnOptions& options = {},
                      std::source_location place = std::source_location::current()) const {
    start(std::forward<W>(work), true, options, place);
  }

  /// Ready when no child is left. A child that awaits it gets a `UsageError`. Cancel safety: it has no effect.
  Idle idle() const noexcept { return Idle(state_); }

  /// Cancels every child, and any that is spawned later. The body goes on, and the scope gives its result.
  void cancel() const noexcept;

  /// How many children have not ended yet.
  std::size_t size() const noexcept;

 private:
  friend detail::ScopeDriver;
  Scope() = default;

  template <class W>
  void start(W&& work, bool isolated, const SpawnOptions& options, std::source_location place) const {
    static_assert(std::constructible_from<std::decay_t<W>, W>,
                  "spawn takes the future with it: pass std::move(future)");
    detail::ChildTicket ticket(state_, isolated);
    using Cell = detail::ChildCell<detail::FutureOf<W>>;
    detail::Admission admission(ticket.scheduler());
    ticket.start(admission.make_task<Cell>(options, place, ticket, std::forward<W>(work)));
  }

  std::shared_ptr<detail::ScopeState> state_;
};

namespace detail {

/// The part of a scope's future that does not depend on the body.
class ScopeDriver {
 public:
  /// Makes the scope on the first call.
  Scope& scope();
  /// True once the body and every child have ended.
  bool step(Branch& body, Context& cx, bool cancel) noexcept;
  /// Throws the first exception. False if a drain cut a child short.
  bool conclude();

 private:
  Scope scope_;
  DrainGuard under_way_;
};

template <class Fn, bool miscompiled>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] Scoped
    : public Stepped<Scoped<Fn, miscompiled>, OutputOf<std::invoke_result_t<Fn&, Scope&>>> {
  struct Call {
    std::invoke_result_t<Fn&, Scope&> operator()() const { return self->make_body_(self->driver_.scope()); }
    Scoped* self;
  };

 public:
  static constexpr const char* name = "scope";
  static constexpr bool from_miscompiled_closure = miscompiled;

  explicit Scoped(Fn make_body) : make_body_(std::move(make_body)) {}
  Scoped(Scoped&& other) noexcept(std::is_nothrow_move_constructible_v<Fn>)
      : make_body_(std::move(other.make_body_)), driver_(std::move(other.driver_)) {}

  bool step(Context& cx, bool cancel) {
    if (!body_) {
      driver_.scope();
      body_.emplace(std::in_place, Call{this});
    }
    return driver_.step(*body_, cx, cancel);
  }

  auto result() {
    if (!driver_.conclude()) body_->outcome.clear();
    return body_->outcome.take_drained();
  }

  void describe(Inspector& inspector) const {
    if (!body_) return;
    body_->has_ended() ? inspector.waits_for("the children of a scope") : body_->describe(inspector);
  }

 private:
  Fn make_body_;
  std::optional<BranchOf<Deferred<Call>>> body_;
  ScopeDriver driver_;
};

}  // namespace detail

/// Awaits `body(scope)` and every child that is spawned into the scope, and gives the body's result. Children may
/// borrow what was declared before this call, and the body's captures. They must not borrow the body's own locals,
/// which die first. The first exception cancels the body and the children and is rethrown; later ones go to the
/// handler.
///
/// Cancel safety: it cancels the body and the children, and waits for them.
template <class Fn>
  requires Future<std::invoke_result_t<std::decay_t<Fn>&, Scope&>>
auto scope(Fn&& body) {
  return detail::Scoped<std::decay_t<Fn>, detail::is_miscompiled_closure<Fn>>(std::forward<Fn>(body));
}

}  // namespace rouse
