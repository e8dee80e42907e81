#pragma once

#include <doctest/doctest.h>

#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>

#include <rouse/core/future.hpp>

#include "support/gate.hpp"

namespace rouse::test {

/// Controls one future that needs draining. That future, and its drain, stay pending until some thread calls `let_go`,
/// `finish` or `fail`. The test fails if the future is polled after its drain has begun, or is destroyed while it is
/// pending.
class Lingering {
  struct State {
    Gate ended;
    Gate draining;  ///< Always open. It counts the calls of `poll_cancel`.
    std::optional<int> value;
    const char* error = nullptr;
  };

 public:
  class Future {
   public:
    explicit Future(std::shared_ptr<State> state) : state_(std::move(state)) {}
    Future(Future&&) noexcept = default;
    ~Future() { CHECK_MESSAGE(!needs_drain_, "a future was destroyed before its drain had ended"); }

    Poll<int> poll(Context& cx) {
      CHECK_MESSAGE(state_->draining.polls() == 0, "a future was polled after its drain had begun");
      Drain<int> answer = step(cx);
      if (answer.is_pending()) return pending;
      return answer.take().value();
    }

    Drain<int> poll_cancel(Context& cx) {
      static_cast<void>(state_->draining.poll(cx));
      return step(cx);
    }

   private:
    Drain<int> step(Context& cx) {
      needs_drain_ = state_->ended.poll(cx).is_pending();
      if (needs_drain_) return pending;
      if (state_->error) throw std::runtime_error(state_->error);
      return state_->value;
    }

    std::shared_ptr<State> state_;
    bool needs_drain_ = false;
  };

  Lingering() { state_->draining.open(); }

  Future future() const { return Future(state_); }

  /// Ends the drain without a result.
  void let_go() const { state_->ended.open(); }
  void finish(int value) const {
    state_->value = value;
    let_go();
  }
  /// Makes the future throw a `std::runtime_error`.
  void fail(const char* what) const {
    state_->error = what;
    let_go();
  }

  bool is_draining() const { return state_->draining.polls() > 0; }
  void block_until_polled() const { state_->ended.block_until_polled(); }
  void block_until_draining() const { state_->draining.block_until_polled(); }

 private:
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace rouse::test
