// The future that `scope` returns.
#pragma once

#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <rouse/core/work.hpp>
#include <rouse/detail/flow/branch.hpp>
#include <rouse/detail/thread/drain_guard.hpp>

namespace rouse::detail {

class ScopeState;

// These functions are the part of `Scoped` that does not depend on the type of the body.

/// The scope belongs to the task that is being polled.
std::shared_ptr<ScopeState> make_scope_state();
/// Polls or drains the body. Returns true once the body and every child have ended.
bool step_scope(ScopeState& state, Branch& body, DrainGuard& under_way, Context& cx, bool cancel) noexcept;
/// Rethrows the first exception of a scope that has ended. Returns false if draining the scope cancelled a child before
/// that child had finished.
bool finish_scope(ScopeState& state);
void describe_scope(const ScopeState& state, const Branch& body, Inspector& inspector);

/// `Handle` is always `Scope`. It is a parameter so that this header can come before that class.
template <class Fn, bool miscompiled, class Handle>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] Scoped
    : public Stepped<Scoped<Fn, miscompiled, Handle>, OutputOf<std::invoke_result_t<Fn&, Handle&>>> {
  struct Call {
    std::invoke_result_t<Fn&, Handle&> operator()() const { return self->make_body_(self->scope_); }
    Scoped* self;
  };

 public:
  static constexpr const char* name = "scope";
  static constexpr bool from_miscompiled_closure = miscompiled;

  explicit Scoped(Fn make_body) : make_body_(std::move(make_body)) {}
  Scoped(Scoped&& other) noexcept(std::is_nothrow_move_constructible_v<Fn>)
      : make_body_(std::move(other.make_body_)),
        scope_(std::move(other.scope_)),
        under_way_(std::move(other.under_way_)) {}
  ~Scoped() { detail::drain_if_under_way(*this); }

  bool step(Context& cx, bool cancel) {
    if (!body_) {
      scope_.state_ = make_scope_state();
      body_.emplace(std::in_place, Call{this});
    }
    return step_scope(*scope_.state_, *body_, under_way_, cx, cancel);
  }

  auto result() {
    if (!finish_scope(*scope_.state_)) body_->outcome.clear();
    return body_->outcome.take_drained();
  }

  void describe(Inspector& inspector) const {
    if (body_) describe_scope(*scope_.state_, *body_, inspector);
  }

  Undrained undrained_part() noexcept { return under_way_.undrained_part(name); }

 private:
  Fn make_body_;
  std::optional<BranchOf<Deferred<Call>>> body_;
  Handle scope_;
  DrainGuard under_way_;
};

}  // namespace rouse::detail
