#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <rouse/detail/flow/scope_child.hpp>
#include <rouse/detail/flow/scoped.hpp>
#include <rouse/detail/sync/wait_list.hpp>
#include <rouse/flow/task_local.hpp>
#include <rouse/runtime/spawn.hpp>

namespace rouse {

/// A handle for spawning children, which the enclosing `scope` waits for. Any thread may use the handle, and so may the
/// children. A copy refers to the same scope, and may be kept after the scope has ended.
class Scope {
 public:
  /// The future of `idle`.
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Idle {
   public:
    explicit Idle(std::shared_ptr<detail::ScopeState> state) noexcept : state_(std::move(state)) {}
    Idle(Idle&& other) noexcept {
      other.stop_waiting();
      state_ = std::move(other.state_);
    }
    ~Idle() { stop_waiting(); }

    Poll<void> poll(Context& cx);
    void describe(Inspector& inspector) const;

   private:
    void stop_waiting() noexcept;

    std::shared_ptr<detail::ScopeState> state_;
    detail::Waiter waiter_;
  };

  /// Starts a child on any worker. The child's result is discarded, and an exception from it fails the scope.
  ///
  /// Errors: throws `std::system_error` with `Errc::too_many_tasks` at the runtime's `max_tasks`. Throws `UsageError`
  /// if the scope has ended or has no runtime, and for a group of another runtime.
  template <Work W>
  void spawn(W&& work, const SpawnOptions& options = {}, const detail::SpawnSite<W>& site = {}) const {
    start(std::forward<W>(work), false, options, site);
  }
  /// Not for users. Refuses an argument that is not a future.
  void spawn(detail::NotWork, const SpawnOptions& = {}) const;

  /// Like `spawn`, but an exception from the child goes to the runtime's exception handler, and cancels nothing.
  ///
  /// Errors: as for `spawn`.
  template <Work W>
  void spawn_isolated(W&& work, const SpawnOptions& options = {}, const detail::SpawnSite<W>& site = {}) const {
    start(std::forward<W>(work), true, options, site);
  }
  /// Not for users. Refuses an argument that is not a future.
  void spawn_isolated(detail::NotWork, const SpawnOptions& = {}) const;

  /// Waits until no child is left.
  ///
  /// Errors: a child that awaits its own scope's `idle` gets a `UsageError`.
  ///
  /// Cancel safety: a cancelled call has no effect.
  Idle idle() const noexcept { return Idle(state_); }

  /// Cancels every child, including those spawned later. The body goes on, and the scope gives the body's result.
  void cancel() const noexcept;

  /// How many children have not ended yet.
  std::size_t size() const noexcept;

 private:
  template <class, bool, class>
  friend class detail::Scoped;

  Scope() = default;

  template <class W>
  void start(W&& work, bool isolated, const SpawnOptions& options, const detail::SpawnSite<W>& site) const {
    static_assert(std::constructible_from<std::decay_t<W>, W>,
                  "spawn takes the future with it: pass std::move(future)");
    detail::ChildReservation reservation(state_, isolated);
    site.warn_of_temporary_lambda(work);
    using Cell = detail::ChildCell<detail::FutureOf<W>>;
    detail::Admission admission(reservation.scheduler());
    reservation.start(admission.make_task<Cell>(options, site.place(), reservation, std::forward<W>(work)));
  }

  std::shared_ptr<detail::ScopeState> state_;
};

/// Awaits `body(scope)` and every child that is spawned into the scope, and gives the body's result. Children may
/// borrow what was declared before this call, and the body's captures. They must not borrow the body's own locals,
/// which are destroyed first.
///
/// Errors: the first exception cancels the body and the children, and is rethrown. Later exceptions go to the runtime's
/// exception handler.
///
/// Cancel safety: cancelling the scope cancels the body and the children, and waits for them.
///
/// Needs draining: yes, once it has been polled.
template <class Fn>
  requires Future<std::invoke_result_t<std::decay_t<Fn>&, Scope&>>
auto scope(Fn&& body) {
  return detail::Scoped<std::decay_t<Fn>, detail::is_miscompiled_closure<Fn>, Scope>(std::forward<Fn>(body));
}

}  // namespace rouse
