#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include <rouse/core/work.hpp>
#include <rouse/detail/coro/task_promise.hpp>
#include <rouse/detail/flow/fork.hpp>
#include <rouse/detail/flow/join.hpp>
#include <rouse/detail/thread/thread_context.hpp>

namespace rouse::detail {

/// Storage for an object that is constructed and destroyed by hand.
template <class T>
union Storage {
  Storage() noexcept {}  // NOLINT(modernize-use-equals-default): the member would delete it
  explicit Storage(T&& moved) : object(std::move(moved)) {}
  ~Storage() {}  // NOLINT(modernize-use-equals-default)
  void destroy() noexcept { std::destroy_at(std::addressof(object)); }
  T object;
};

/// Stands for the future in a `Storage`, and destroys that future when it is itself destroyed.
template <class F>
class StorageOwner : public InPlace<F> {
 public:
  explicit StorageOwner(Storage<F>* storage) noexcept : InPlace<F>(storage->object), storage_(storage) {}
  StorageOwner(StorageOwner&& other) noexcept : InPlace<F>(other), storage_(std::exchange(other.storage_, nullptr)) {}
  ~StorageOwner() {
    if (storage_) storage_->destroy();
  }

  Undrained undrained_part() noexcept { return detail::undrained_part(storage_->object); }

 private:
  Storage<F>* storage_;
};

/// The future that `parallel` returns.
///
/// Most calls of `parallel` are deep in a recursion whose older forks are enough for any thief. The futures of such a
/// call are simply polled inline, one after another. The `Forks`, which can wait, fail and be stolen, are built only
/// when polling inline is not enough.
template <class... Fs>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] Parallel {
  using Output = Joined<Fs...>;
  using Indices = std::index_sequence_for<Fs...>;

 public:
  static constexpr bool from_miscompiled_closure = (FromMiscompiledClosure<Fs> || ...);

  explicit Parallel(std::in_place_t, Fs&&... futures) : futures_(std::move(futures)...) {}
  Parallel(Parallel&& other) noexcept((std::is_nothrow_move_constructible_v<Fs> && ...))
      : Parallel(other.unpolled(), Indices()) {}
  ~Parallel() {
    if (stage_ != Stage::finished) [[unlikely]]
      drop();
  }

  // Inside the awaiting coroutine, the compiler knows the stage and the futures, and saves no registers a second time.
  [[gnu::always_inline]] Poll<Output> poll(Context& cx) {
    ThreadContext* here = thread_context_of(cx);
    if (stage_ != Stage::unpolled || here == nullptr || !may_run_inline(*here)) [[unlikely]]
      return poll_forks(cx);
    --here->forks.until_check;
    ++here->forks.depth;
    return run_inline<0>(cx, *here);
  }

  Drain<Output> poll_cancel(Context& cx) {
    if (stage_ == Stage::finished) return std::nullopt;
    Forks& all = forks();
    if (!all.fork_join.step(pointers_to<Fork>(all.each), cx, true)) return pending;
    return conclude();
  }

  Undrained undrained_part() noexcept {
    if (stage_ == Stage::finished) return {};
    if (stage_ == Stage::unpolled) {
      return std::apply([](auto&... storage) { return detail::first_undrained_part(storage.object...); }, futures_);
    }
    if (const Undrained tasks = forks_.object.fork_join.undrained_tasks()) return tasks;
    return std::apply([](auto&... fork) { return detail::first_undrained_part(fork...); }, forks_.object.each);
  }

  void describe(Inspector& inspector) const {
    if (stage_ != Stage::forked) return;
    std::apply([&](const auto&... fork) { (ForkJoin::describe(fork, inspector), ...); }, forks_.object.each);
  }

 private:
  /// `forks_` holds an object only in the stage `forked`, and then owns the futures in `futures_`.
  enum class Stage : unsigned char { unpolled, forked, finished };

  template <class F>
  using ForkOf = BranchOf<StorageOwner<F>, Fork>;

  struct Forks {
    explicit Forks(Storage<Fs>&... storage) noexcept : each(StorageOwner<Fs>(&storage)...) {}
    std::tuple<ForkOf<Fs>...> each;
    ForkJoin fork_join;
  };

  template <std::size_t... index>
  Parallel(Parallel& other, std::index_sequence<index...>)
      : futures_(std::move(std::get<index>(other.futures_).object)...) {}

  Parallel& unpolled() noexcept {
    if (stage_ != Stage::unpolled) fatal("a future was moved after its first poll");
    return *this;
  }

  /// Polls the futures from `index` on. `earlier` holds the outcomes of the futures before `index`, which are all
  /// values.
  template <std::size_t index, class... Outcomes>
  [[gnu::always_inline]] Poll<Output> run_inline(Context& cx, ThreadContext& here, Outcomes&... earlier) {
    if constexpr (index == sizeof...(Fs)) {
      --here.forks.depth;
      stage_ = Stage::finished;
      return Poll<Output>(std::in_place, earlier.extract()...);
    } else {
      auto& storage = std::get<index>(futures_);
      CallOutcome<OutputOf<decltype(storage.object)>> outcome;
      if (poll_first(storage.object, cx, outcome)) [[likely]] {
        storage.destroy();
        if (outcome.has_value()) [[likely]]
          return run_inline<index + 1>(cx, here, earlier..., outcome);
      }
      --here.forks.depth;
      return take_over(cx, std::make_index_sequence<index + 1>(), earlier..., outcome);
    }
  }

  template <class F>
  [[gnu::always_inline]] static bool poll_first(F& future, Context& cx, CallOutcome<OutputOf<F>>& outcome) noexcept {
    if constexpr (is_task<F>) {
      return future.poll_into(cx, outcome);
    } else {
      return outcome.poll(future, cx);
    }
  }

  /// Builds the `Forks` and goes on with them, when the latest future of an inline run is pending or has thrown.
  template <std::size_t... index, class... Outcomes>
  [[gnu::noinline]] Poll<Output> take_over(Context& cx, std::index_sequence<index...>, Outcomes&... outcomes) {
    Forks& all = forks();
    (hand_over(std::get<index>(all.each), outcomes), ...);
    if (!all.fork_join.take_over(pointers_to<Fork>(all.each), cx)) return pending;
    return std::move(*conclude().ready_value());
  }

  template <class F>
  static void hand_over(ForkOf<F>& fork, Outcome<OutputOf<F>>& outcome) noexcept {
    fork.state = Fork::State::polled_here;
    if (!outcome.is_empty()) fork.end_with(outcome);
  }

  [[gnu::noinline]] Poll<Output> poll_forks(Context& cx) {
    if (stage_ == Stage::finished) throw_polled_after_end("parallel");
    Forks& all = forks();
    if (!all.fork_join.step(pointers_to<Fork>(all.each), cx, false)) return pending;
    Drain<Output> output = conclude();
    if (!output.ready_value()) throw_polled_after_end("parallel");
    return std::move(*output.ready_value());
  }

  Forks& forks() noexcept {
    if (std::exchange(stage_, Stage::forked) == Stage::unpolled) {
      std::apply([&](auto&... storage) { std::construct_at(&forks_.object, storage...); }, futures_);
    }
    return forks_.object;
  }

  Drain<Output> conclude() {
    struct Finish {
      ~Finish() { self.destroy_futures(); }
      Parallel& self;
    } const finish{*this};
    if (!forks_.object.fork_join.rule.conclude()) return std::nullopt;
    return std::apply([](auto&... fork) { return ready_with_some<Output>(fork.outcome.extract()...); },
                      forks_.object.each);
  }

  /// Abandoned forks are leaked, since another thread may have stopped in the middle of polling one.
  [[gnu::noinline]] void drop() noexcept {
    if (detail::drain_if_under_way(*this) && stage_ != Stage::finished) destroy_futures();
  }

  [[gnu::noinline]] void destroy_futures() noexcept {
    if (std::exchange(stage_, Stage::finished) == Stage::forked) return forks_.destroy();
    std::apply([](auto&... storage) { (storage.destroy(), ...); }, futures_);
  }

  std::tuple<Storage<Fs>...> futures_;
  Stage stage_ = Stage::unpolled;
  Storage<Forks> forks_;
};

}  // namespace rouse::detail
