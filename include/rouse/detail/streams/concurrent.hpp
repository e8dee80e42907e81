#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <rouse/core/budget.hpp>
#include <rouse/detail/streams/in_flight.hpp>
#include <rouse/detail/streams/pipe.hpp>

namespace rouse::detail {

template <class Fn, class Input>
concept MakesFutureFromItem = Future<std::invoke_result_t<Fn&, Input>>;

/// One call of the function of a concurrent map.
template <class Fn, class Input>
class ConcurrentCall final : public FuturesInFlight::Slot {
  using Returned = std::invoke_result_t<Fn&, Input>;

 public:
  using Output = Value<OutputOf<Returned>>;

  void begin(Fn& fn, Input&& item) { running_.emplace(fn, std::move(item)); }

  std::optional<Output> take_result() {
    std::optional<Output> result = std::move(result_);
    result_.reset();
    return result;
  }

 private:
  /// Keeps the item alive, in case the future refers to it.
  struct Running {
    Running(Fn& fn, Input&& input) : item(std::move(input)), future(std::invoke(fn, std::move(item))) {}
    Input item;
    Returned future;
  };

  Step step(Context& cx, bool cancel) override {
    if (cancel) {
      auto drained = rouse::poll_cancel(running_->future, cx);
      if (drained.is_pending()) return Step::pending;
      auto result = drained.take();
      if (!result) return Step::cancelled;
      result_.emplace(std::move(*result));
    } else {
      auto answer = running_->future.poll(cx);
      if (answer.is_pending()) return Step::pending;
      result_.emplace(detail::take_as_item(answer));
    }
    return Step::finished;
  }

  void drop_future() noexcept override { running_.reset(); }
  void drop_result() noexcept override { result_.reset(); }
  void describe(Inspector& inspector) const override { rouse::describe(running_->future, inspector); }

  std::optional<Running> running_;
  std::optional<Output> result_;
};

/// The stage of `streams::map_concurrent` and `streams::map_unordered`. adapter.hpp says what a stage is.
template <class S, class Fn>
class ConcurrentStage : public StreamStage<S> {
  static_assert(MakesFutureFromItem<Fn, ItemOf<S>>,
                "the function of streams::map_concurrent or map_unordered must take the stream's item, and return a "
                "future. Use streams::map for a function that does not wait");
  using Call = ConcurrentCall<Fn, ItemOf<S>>;

 public:
  using Item = typename Call::Output;
  using Wait = typename StreamInput<S>::Wait;

  ConcurrentStage(S&& source, Fn fn, std::size_t limit, bool is_ordered)
      : StreamStage<S>(std::forward<S>(source)), pinned_(std::make_unique<Pinned>(std::move(fn), limit, is_ordered)) {}

  bool advance(Wait& wait, Context& cx) {
    FuturesInFlight& futures = pinned_->futures;
    futures.run(cx);
    const BranchBudget budget(cx);
    while (futures.has_room() && this->input_.fill(wait, cx)) {
      std::optional<ItemOf<S>> item = this->input_.take();
      if (!item) break;
      if (futures.vacant_slot() == nullptr) futures.add_slot(std::make_unique<Call>());
      static_cast<Call*>(futures.vacant_slot())->begin(pinned_->fn, std::move(*item));
      futures.start(cx);
      // One start for each result keeps the futures in flight at their number. More would only pile up results.
      if (futures.has_answer()) break;
    }
    return futures.has_answer() || (futures.is_empty() && this->input_.has_ended());
  }

  bool withdraw(Wait& wait, Context& cx, bool is_unwinding) noexcept {
    FuturesInFlight& futures = pinned_->futures;
    if (is_unwinding) futures.drain();
    const bool is_withdrawn = this->input_.withdraw(wait, cx, is_unwinding);
    if (is_withdrawn && !is_unwinding) return true;
    // The source's drain may wait for one of the futures.
    futures.run(cx);
    return is_withdrawn && !futures.is_running();
  }

  std::optional<Item> take() {
    auto* call = static_cast<Call*>(pinned_->futures.take());
    if (call == nullptr) return std::nullopt;
    return call->take_result();
  }

  bool close(Wait& wait, Context& cx, StreamFailure& failure) noexcept {
    FuturesInFlight& futures = pinned_->futures;
    futures.give_up();
    futures.run(cx);
    failure.add(futures.take_exception());
    const BranchBudget budget(cx);
    return this->input_.close(wait, cx, failure) && !futures.is_running();
  }

  void describe(const Wait& wait, Inspector& inspector) const {
    wait.describe_as_branch(inspector);
    pinned_->futures.describe(inspector);
  }

 private:
  /// Stays in place when the stream is moved. The future of a coroutine lambda refers to the lambda.
  struct Pinned {
    Pinned(Fn&& function, std::size_t limit, bool is_ordered) : fn(std::move(function)), futures(limit, is_ordered) {}
    Fn fn;
    FuturesInFlight futures;
  };

  std::unique_ptr<Pinned> pinned_;
};

template <class Fn>
auto concurrent_pipe(std::size_t limit, bool is_ordered, Fn&& fn) {
  check_stream_limit(is_ordered ? "map_concurrent" : "map_unordered", limit);
  return detail::make_stream_pipe<is_miscompiled_closure<Fn>>(
      [limit, is_ordered, fn = std::forward<Fn>(fn)]<class S>(S&& source) mutable {
        return StreamAdapter<ConcurrentStage<S, std::decay_t<Fn>>>(std::in_place, std::forward<S>(source),
                                                                   std::move(fn), limit, is_ordered);
      });
}

}  // namespace rouse::detail
