#pragma once

#include <functional>
#include <optional>
#include <utility>

#include <rouse/core/future.hpp>
#include <rouse/detail/core/undrained.hpp>
#include <rouse/sync/semaphore.hpp>

namespace rouse {

template <class T>
class OnceCell;

namespace detail {

/// The future of `OnceCell::get_or_init`. While the cell is empty its semaphore has one permit, and the caller that
/// holds the permit has the turn to run its `F`.
template <class T, class F, bool miscompiled>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] GetOrInit {
  using Output = std::reference_wrapper<T>;

 public:
  static constexpr bool from_miscompiled_closure = miscompiled;

  template <class W>
  GetOrInit(OnceCell<T>& cell, W&& work)
      : cell_(&cell), acquire_(cell.turn_.acquire()), make_(std::in_place, std::forward<W>(work)) {}

  Poll<Output> poll(Context& cx) {
    if (!make_) throw_usage_error("get_or_init was polled again after it had finished");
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
      return store(take_value(made));
    });
  }

  Drain<Output> poll_cancel(Context& cx) {
    if (!make_) return std::nullopt;
    return ending_turn_on_throw([&]() -> Drain<Output> {
      auto drained = rouse::poll_cancel(*make_, cx);
      if (drained.is_pending()) return pending;
      if (auto& late = drained.ready_value(); late && turn_.count() > 0) return std::optional(store(std::move(*late)));
      end_turn();
      return std::nullopt;
    });
  }

  Undrained undrained_part() noexcept { return make_ ? detail::undrained_part(*make_) : Undrained(); }

  void describe(Inspector& inspector) const {
    if (turn_.count() > 0) return rouse::describe(*make_, inspector);
    inspector.waits_on("a OnceCell", {.kind = "OnceCell", .type_of = signature_with<T>()});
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
    T& value = cell_->store(std::move(made));
    end_turn();
    return value;
  }

  void end_turn() noexcept {
    make_.reset();
    acquire_.reset();
    turn_.release();
  }

  OnceCell<T>* cell_;
  std::optional<Semaphore::Acquire> acquire_;
  Semaphore::Permit turn_;
  std::optional<F> make_;
};

}  // namespace detail
}  // namespace rouse
