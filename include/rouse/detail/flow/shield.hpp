#pragma once

#include <utility>

#include <rouse/detail/flow/branch.hpp>
#include <rouse/detail/thread/drain_guard.hpp>

namespace rouse::detail {

/// Polls `branch` as shielded code. Such code sees no outer deadline, and a shutdown spares the tasks that it spawns.
bool poll_shielded(Branch& branch, Context& cx) noexcept;

/// The future that `shield` returns.
template <class F, bool miscompiled>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] Shield
    : public Stepped<Shield<F, miscompiled>, OutputOf<F>> {
 public:
  static constexpr const char* name = "shield";
  static constexpr bool from_miscompiled_closure = miscompiled;

  template <class W>
  Shield(std::in_place_t, W&& work) : inner_(std::in_place, std::forward<W>(work)) {}
  Shield(Shield&&) = default;
  ~Shield() { detail::drain_if_under_way(*this); }

  bool step(Context& cx, bool cancel) noexcept {
    if (cancel && !started_.is_open()) return inner_.drain(cx);
    started_.open();
    if (!poll_shielded(inner_, cx)) return false;
    started_.close();
    return true;
  }

  Drain<OutputOf<F>> result() { return inner_.outcome.take_drained(); }
  void describe(Inspector& inspector) const { inner_.describe(inspector); }
  Undrained undrained_part() noexcept {
    return started_.is_open() ? started_.undrained_part(name) : inner_.undrained_part();
  }

 private:
  BranchOf<F> inner_;
  DrainGuard started_;
};

/// The future that `finally` returns.
template <class Body, class Cleanup, bool miscompiled>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] Finally
    : public Stepped<Finally<Body, Cleanup, miscompiled>, OutputOf<Body>> {
 public:
  static constexpr const char* name = "finally";
  static constexpr bool from_miscompiled_closure = miscompiled;

  template <class B, class C>
  Finally(B&& body, C&& cleanup)
      : body_(std::in_place, std::forward<B>(body)), cleanup_(std::in_place, std::forward<C>(cleanup)) {}
  Finally(Finally&&) = default;
  ~Finally() { detail::drain_if_under_way(*this); }

  bool step(Context& cx, bool cancel) noexcept {
    started_.open();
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

  Undrained undrained_part() noexcept {
    return started_.is_open() ? started_.undrained_part(name) : detail::first_undrained_part(body_, cleanup_);
  }

 private:
  BranchOf<Body> body_;
  BranchOf<Cleanup> cleanup_;
  DrainGuard started_;
};

}  // namespace rouse::detail
