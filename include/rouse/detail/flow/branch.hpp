// The parts that the combinators share. A combinator's logic sees its futures only as `Branch`, and so is compiled
// once, in the library.
#pragma once

#include <concepts>
#include <exception>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <rouse/core/budget.hpp>
#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/core/closure_guard.hpp>
#include <rouse/detail/core/outcome.hpp>
#include <rouse/detail/thread/drain_guard.hpp>
#include <rouse/detail/thread/thread_context.hpp>

namespace rouse::detail {

/// One future of a combinator, and later that future's outcome. The future is destroyed as soon as it ends.
class Branch : public ErasedFuture {
 public:
  /// Does `advance` with a fresh budget, as each of several branches needs.
  bool take_turn(Context& cx, bool cancel) noexcept {
    const BranchBudget budget(cx);
    return advance(cx, cancel);
  }

  bool has_ended() const noexcept { return ended_; }

 protected:
  ~Branch() = default;
  bool ended_ = false;
};

template <class F, class Base = Branch>
class BranchOf final : public Base {
 public:
  template <class... Args>
  explicit BranchOf(std::in_place_t, Args&&... args) : future(std::forward<Args>(args)...) {}
  explicit BranchOf(F&& moved) : future(std::move(moved)) {}

  /// Ends the branch with the outcome `reached`, for a future that the caller has already run and destroyed.
  void end_with(Outcome<OutputOf<F>>& reached) noexcept {
    try {
      if (reached.has_value()) outcome.set_value(reached.extract());
      if (reached.has_exception()) outcome.set_exception(reached.take_exception());
    } catch (...) {
      outcome.set_exception(std::current_exception());
    }
    this->ended_ = true;
  }

  BranchOf(BranchOf&& other) noexcept(std::is_nothrow_move_constructible_v<F>) : outcome(std::move(other.outcome)) {
    this->ended_ = other.ended_;
    if (!this->ended_) std::construct_at(std::addressof(future), std::move(other.future));
  }

  ~BranchOf() {
    if (!this->ended_) std::destroy_at(std::addressof(future));
  }

  bool poll(Context& cx) noexcept override {
    ROUSE_ASSERT(!this->ended_, "a branch is not polled after its future has been destroyed");
    return outcome.poll(future, cx) && end();
  }
  bool drain(Context& cx) noexcept override {
    ROUSE_ASSERT(!this->ended_, "a branch is not drained after its future has been destroyed");
    return outcome.drain(future, cx) && end();
  }
  OutcomeKind outcome_kind() const noexcept override { return outcome.kind(); }
  std::exception_ptr discard_outcome() noexcept override { return outcome.take_exception(); }
  void describe(Inspector& inspector) const override {
    if (!this->ended_) rouse::describe(future, inspector);
  }

  Undrained undrained_part() noexcept { return this->ended_ ? Undrained() : detail::undrained_part(future); }

  Outcome<OutputOf<F>> outcome;

 private:
  bool end() noexcept {
    std::destroy_at(std::addressof(future));
    this->ended_ = true;
    return true;
  }

  union {
    F future;
  };
};

/// The rule for futures that must all succeed. The first exception is kept, and makes the combinator give up on the
/// other futures. Later exceptions go to the handler for unhandled exceptions.
class AllOrNothing {
 public:
  AllOrNothing() noexcept = default;
  AllOrNothing(AllOrNothing&&) noexcept = default;
  ~AllOrNothing() {
    if (failure_) [[unlikely]]
      report_failure();
  }

  /// Records how a branch has ended, and takes its exception if it threw.
  void note(Branch& branch) noexcept;
  void fail(std::exception_ptr exception) noexcept;
  void give_up() noexcept { giving_up_ = true; }
  bool is_giving_up() const noexcept { return giving_up_; }
  void note_cancelled() noexcept { incomplete_ = true; }

  /// Throws the first exception if there was one, and otherwise returns whether every branch has a value. Call this
  /// once all branches have ended.
  bool conclude() {
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    return !incomplete_;
  }

 private:
  void report_failure() noexcept;

  std::exception_ptr failure_;
  bool giving_up_ = false;
  bool incomplete_ = false;
};

/// Throws `UsageError` for a combinator that is polled after its end, or after its drain has begun.
[[noreturn]] void throw_polled_after_end(const char* combinator);

/// Implements a combinator's `poll` and `poll_cancel` from two members of `Self`. `bool step(Context&, bool cancel)`
/// returns true once the combinator has ended, and `result()` then gives a ready `Drain<T>`.
template <class Self, class T>
class Stepped {
 public:
  Poll<T> poll(Context& cx) {
    if (finished_ || cancelled_) throw_polled_after_end(Self::name);
    if (!self().step(cx, false)) return pending;
    finished_ = true;
    return ready_with<T>(std::move(*self().result().ready_value()));
  }

  Drain<T> poll_cancel(Context& cx) {
    if (finished_) return std::nullopt;
    cancelled_ = true;
    if (!self().step(cx, true)) return pending;
    finished_ = true;
    return self().result();
  }

 private:
  friend Self;
  Stepped() = default;

  Self& self() noexcept { return static_cast<Self&>(*this); }

  bool finished_ = false;
  bool cancelled_ = false;
};

void describe_as_branch(const Branch& branch, Inspector& inspector);

}  // namespace rouse::detail
