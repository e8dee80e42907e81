#pragma once

#include <optional>
#include <utility>

#include <rouse/core/work.hpp>
#include <rouse/detail/core/drain_guard.hpp>
#include <rouse/detail/flow/branch.hpp>

namespace rouse {
namespace detail {

/// Polls as shielded code, whose spawns a shutdown spares.
bool poll_shielded(Branch& branch, Context& cx) noexcept;

template <class F, bool fragile>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] Shield
    : public Stepped<Shield<F, fragile>, OutputOf<F>> {
 public:
  static constexpr const char* name = "shield";
  static constexpr bool from_fragile_closure = fragile;

  template <class W>
  Shield(std::in_place_t, W&& work) : inner_(std::in_place, std::forward<W>(work)) {}

  bool step(Context& cx, bool cancel) noexcept {
    if (cancel && !started_.is_open()) return inner_.drain(cx);
    started_.open(name);
    if (!poll_shielded(inner_, cx)) return false;
    started_.close();
    return true;
  }

  Drain<OutputOf<F>> result() { return inner_.outcome.take_drained(); }
  void describe(Inspector& inspector) const { inner_.describe(inspector); }

 private:
  BranchOf<F> inner_;
  DrainGuard started_;
};

template <class Body, class Cleanup, bool fragile>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] Finally
    : public Stepped<Finally<Body, Cleanup, fragile>, OutputOf<Body>> {
 public:
  static constexpr const char* name = "finally";
  static constexpr bool from_fragile_closure = fragile;

  template <class B, class C>
  Finally(B&& body, C&& cleanup)
      : body_(std::in_place, std::forward<B>(body)), cleanup_(std::in_place, std::forward<C>(cleanup)) {}

  bool step(Context& cx, bool cancel) noexcept {
    started_.open(name);
    if (!body_.has_ended() && !body_.advance(cx, cancel)) return false;
    if (!poll_shielded(cleanup_, cx)) return false;
    started_.close();
    return true;
  }

  Drain<OutputOf<Body>> result() {
    AllOrNothing rule;
    rule.note(body_);
    rule.note(cleanup_);
    rule.conclude();
    return body_.outcome.take_drained();
  }

  void describe(Inspector& inspector) const {
    body_.has_ended() ? cleanup_.describe(inspector) : body_.describe(inspector);
  }

 private:
  BranchOf<Body> body_;
  BranchOf<Cleanup> cleanup_;
  DrainGuard started_;
};

}  // namespace detail

/// Work that must not be cut short.
///
/// Cancel safety: once it has been polled it runs to its end, and whoever cancels it waits for that and gets its
/// result. Cancelled before its first poll, it never starts.
template <Work W>
auto shield(W&& work) {
  return detail::Shield<detail::OwnedFutureOf<W>, detail::is_fragile_work<W>>(std::in_place, std::forward<W>(work));
}

/// Awaits `body`, destroys it, and then awaits `cleanup` under a shield: after success, failure or cancellation, even
/// of a body that never started. It gives the body's result. If both throw, the clean-up's exception goes to the
/// handler. One that is destroyed without ever being polled or drained runs neither.
///
/// Cancel safety: that of the body. The drain waits for the clean-up.
template <Work Body, Work Cleanup>
auto finally(Body&& body, Cleanup&& cleanup) {
  constexpr bool fragile = detail::is_fragile_work<Body> || detail::is_fragile_work<Cleanup>;
  return detail::Finally<detail::OwnedFutureOf<Body>, detail::OwnedFutureOf<Cleanup>, fragile>(
      std::forward<Body>(body), std::forward<Cleanup>(cleanup));
}

}  // namespace rouse
