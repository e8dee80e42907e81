// The task-locals that the running code can see form a linked list of bindings, innermost first. Tasks on many threads
// may share the tail of a list. A binding is not changed between its `link` and the release of its last reference, so
// reading the list needs no lock.
#pragma once

#include <memory>
#include <utility>

#include <rouse/core/future.hpp>
#include <rouse/detail/thread/drain_guard.hpp>
#include <rouse/detail/thread/thread_context.hpp>

namespace rouse::detail {

/// One value of one `TaskLocal`. The binding points to the bindings that were made further out.
struct LocalBinding : std::enable_shared_from_this<LocalBinding> {
  LocalBinding(const void* local, std::shared_ptr<const void> bound) noexcept : key(local), value(std::move(bound)) {}
  LocalBinding(const LocalBinding&) = delete;
  LocalBinding& operator=(const LocalBinding&) = delete;
  ~LocalBinding();

  /// Puts this binding in front of the running code's bindings. An outer binding of the same `TaskLocal` is hidden by
  /// this binding, and is left out of the list. Otherwise, tasks that each bind a value and start the next task would
  /// build an endless list.
  void link() noexcept;

  const void* key;
  /// The value is allocated apart from the binding, so that lists can share the value without sharing their tails.
  std::shared_ptr<const void> value;
  /// Once the binding is linked, only destructors change this pointer.
  mutable std::shared_ptr<const LocalBinding> outer;
};

std::shared_ptr<const LocalBinding> share_locals();
const LocalBinding* find_local(const void* key) noexcept;

/// Polls a future with other task-locals than the poller's.
template <class F>
class WithLocals {
 public:
  template <class W>
  WithLocals(std::shared_ptr<const LocalBinding> locals, W&& work)
      : locals_(std::move(locals)), future_(std::forward<W>(work)) {}

  Poll<OutputOf<F>> poll(Context& cx) {
    const Override bound(thread_context().services.locals, locals_.get());
    return future_.poll(cx);
  }

  Drain<OutputOf<F>> poll_cancel(Context& cx) {
    const Override bound(thread_context().services.locals, locals_.get());
    return rouse::poll_cancel(future_, cx);
  }

  void describe(Inspector& inspector) const { rouse::describe(future_, inspector); }
  Undrained undrained_part() noexcept { return detail::undrained_part(future_); }

 private:
  std::shared_ptr<const LocalBinding> locals_;
  F future_;
};

/// The future that `TaskLocal::with` returns.
template <class F, bool miscompiled>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] Bound {
 public:
  static constexpr bool from_miscompiled_closure = miscompiled;

  template <class W>
  Bound(const std::shared_ptr<LocalBinding>& binding, W&& work)
      : unlinked_(binding.get()), inner_(binding, std::forward<W>(work)) {}
  Bound(const Bound&) = default;
  Bound(Bound&&) = default;
  Bound& operator=(const Bound&) = default;
  Bound& operator=(Bound&&) = default;
  // The inner future's own destructor would drain it without the binding.
  ~Bound() { detail::drain_if_under_way(*this); }

  Poll<OutputOf<F>> poll(Context& cx) { return linked().poll(cx); }
  Drain<OutputOf<F>> poll_cancel(Context& cx) { return linked().poll_cancel(cx); }
  void describe(Inspector& inspector) const { inner_.describe(inspector); }
  Undrained undrained_part() noexcept { return inner_.undrained_part(); }

 private:
  // The binding is linked at the first poll, because the outer values must be those of the place where the future runs,
  // which may not be the place where it was made.
  WithLocals<F>& linked() {
    if (unlinked_) std::exchange(unlinked_, nullptr)->link();
    return inner_;
  }

  LocalBinding* unlinked_;
  WithLocals<F> inner_;
};

}  // namespace rouse::detail
