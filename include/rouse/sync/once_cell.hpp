#pragma once

#include <atomic>
#include <concepts>
#include <functional>
#include <optional>
#include <utility>

#include <rouse/core/work.hpp>
#include <rouse/sync/semaphore.hpp>

namespace rouse {

/// A value that is made once, by whichever task needs it first. It must outlive its waiters.
template <class T>
class OnceCell {
  template <class F, bool miscompiled>
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Init {
    using Output = std::reference_wrapper<T>;

   public:
    static constexpr bool from_miscompiled_closure = miscompiled;

    template <class W>
    Init(OnceCell& cell, W&& work)
        : cell_(&cell), acquire_(cell.turn_.acquire()), make_(std::in_place, std::forward<W>(work)) {}

    Poll<Output> poll(Context& cx) {
      if (!make_) detail::throw_usage_error("get_or_init was polled again after it had finished");
      if (turn_.count() == 0) {
        if (!cell_->get()) {
          Poll<Semaphore::Permit> turn = acquire_->poll(cx);
          if (turn.is_pending()) return pending;
          turn_ = turn.take();
        } else if (!cx.spend_budget()) {
          return pending;
        }
        if (T* value = cell_->get()) {
          end_turn();
          return Output(*value);
        }
      }
      return ending_turn_on_throw([&]() -> Poll<Output> {
        auto made = make_->poll(cx);
        if (made.is_pending()) return pending;
        return store(detail::take_value(made));
      });
    }

    Drain<Output> poll_cancel(Context& cx) {
      if (!make_) return std::nullopt;
      return ending_turn_on_throw([&]() -> Drain<Output> {
        auto drained = rouse::poll_cancel(*make_, cx);
        if (drained.is_pending()) return pending;
        if (auto& late = drained.ready_value(); late && turn_.count() > 0)
          return std::optional(store(std::move(*late)));
        end_turn();
        return std::nullopt;
      });
    }

    void describe(Inspector& inspector) const {
      if (turn_.count() > 0) return rouse::describe(*make_, inspector);
      inspector.waits_for("a OnceCell");
    }

   private:
    template <class Step>
    auto ending_turn_on_throw(Step step) {
      try {
        return step();
      } catch (...) {
        end_turn();
        throw;
      }
    }

    Output store(OutputOf<F>&& made) {
      T& value = cell_->value_.emplace(std::move(made));
      cell_->published_ = std::addressof(value);
      cell_->turn_.add_permits(Semaphore::most_permits - 1);  // lets all the waiters through at once
      end_turn();
      return value;
    }

    void end_turn() noexcept {
      make_.reset();
      acquire_.reset();
      turn_.release();
    }

    OnceCell* cell_;
    std::optional<Semaphore::Acquire> acquire_;
    Semaphore::Permit turn_;
    std::optional<F> make_;
  };

 public:
  /// Null until it is initialised.
  T* get() noexcept { return published_; }
  const T* get() const noexcept { return published_; }

  /// A future of a reference to the value. If there is none yet, one caller at a time runs its `work` to make it. If
  /// that throws, its caller gets the exception, and the next takes over. The work must not use this cell.
  ///
  /// Cancel safety: a cancelled call had no effect on the cell: its work is drained, and the next caller takes over.
  template <Work W>
    requires std::constructible_from<T, WorkOutput<W>>
  auto get_or_init(W&& work) {
    return Init<detail::OwnedFutureOf<W>, detail::is_miscompiled_work<W>>(*this, std::forward<W>(work));
  }

 private:
  std::atomic<T*> published_ = nullptr;
  Semaphore turn_{1, Semaphore::most_permits};
  std::optional<T> value_;
};

}  // namespace rouse
