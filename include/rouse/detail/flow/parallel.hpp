#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include <rouse/core/work.hpp>
#include <rouse/detail/flow/fork.hpp>
#include <rouse/detail/flow/join.hpp>
#include <rouse/detail/thread/thread_context.hpp>

namespace rouse::detail {

/// Room for an object whose life is managed by hand.
template <class T>
union Room {
  Room() noexcept {}  // NOLINT(modernize-use-equals-default): the member would delete it
  explicit Room(T&& moved) : held(std::move(moved)) {}
  ~Room() {}  // NOLINT(modernize-use-equals-default)
  void clear() noexcept { std::destroy_at(std::addressof(held)); }
  T held;
};

/// Owns the future in a room.
template <class F>
class Tenant : public InPlace<F> {
 public:
  explicit Tenant(Room<F>* room) noexcept : InPlace<F>(room->held), room_(room) {}
  Tenant(Tenant&& other) noexcept : InPlace<F>(other), room_(std::exchange(other.room_, nullptr)) {}
  ~Tenant() {
    if (room_) room_->clear();
  }

 private:
  Room<F>* room_;
};

/// Most forks are deep in a recursion whose older forks are enough for any thief. Their futures are simply polled one
/// after another. The `Forks` that can wait, fail and be stolen are built only when that is not enough.
template <class... Fs>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] Parallel {
  using Output = Joined<Fs...>;
  using Indices = std::index_sequence_for<Fs...>;

 public:
  static constexpr bool from_fragile_closure = (FromFragileClosure<Fs> || ...);

  explicit Parallel(std::in_place_t, Fs&&... futures) : futures_(std::move(futures)...) {}
  Parallel(Parallel&& other) noexcept((std::is_nothrow_move_constructible_v<Fs> && ...))
      : Parallel(other.unpolled(), Indices()) {}
  ~Parallel() {
    if (stage_ != Stage::finished) [[unlikely]]
      abandon();
  }

  Poll<Output> poll(Context& cx) {
    ThreadContext* here = thread_context_of(cx);
    if (stage_ != Stage::unpolled || here == nullptr || !may_fork_plainly(*here)) [[unlikely]]
      return poll_forks(cx);
    --here->forks.until_check;
    ++here->forks.depth;
    return run_plainly<0>(cx, *here);
  }

  Drain<Output> poll_cancel(Context& cx) {
    if (stage_ == Stage::finished) return std::nullopt;
    Forks& all = forks();
    if (!all.forking.step(pointers_to<Fork>(all.each), cx, true)) return pending;
    return conclude();
  }

  void describe(Inspector& inspector) const {
    if (stage_ != Stage::spread) return;
    std::apply([&](const auto&... fork) { (Forking::describe(fork, inspector), ...); }, forks_.held.each);
  }

 private:
  enum class Stage : unsigned char { unpolled, spread, finished };

  template <class F>
  using ForkOf = BranchOf<Tenant<F>, Fork>;

  struct Forks {
    explicit Forks(Room<Fs>&... rooms) noexcept : each(Tenant<Fs>(&rooms)...) {}
    std::tuple<ForkOf<Fs>...> each;
    Forking forking;
  };

  template <std::size_t... index>
  Parallel(Parallel& other, std::index_sequence<index...>)
      : futures_(std::move(std::get<index>(other.futures_).held)...) {}

  Parallel& unpolled() noexcept {
    if (stage_ != Stage::unpolled) fatal("a future was moved after its first poll");
    return *this;
  }

  /// `earlier` are the outcomes of the futures before this one, which are all values.
  template <std::size_t index, class... Outcomes>
  [[gnu::always_inline]] Poll<Output> run_plainly(Context& cx, ThreadContext& here, Outcomes&... earlier) {
    if constexpr (index == sizeof...(Fs)) {
      --here.forks.depth;
      stage_ = Stage::finished;
      return Poll<Output>(std::in_place, earlier.extract()...);
    } else {
      auto& room = std::get<index>(futures_);
      Outcome<OutputOf<decltype(room.held)>> outcome;
      if (outcome.poll(room.held, cx)) [[likely]] {
        room.clear();
        if (outcome.has_value()) [[likely]]
          return run_plainly<index + 1>(cx, here, earlier..., outcome);
      }
      --here.forks.depth;
      return take_over(cx, std::make_index_sequence<index + 1>(), earlier..., outcome);
    }
  }

  /// For a plain run whose last future waits or has thrown.
  template <std::size_t... index, class... Outcomes>
  [[gnu::noinline]] Poll<Output> take_over(Context& cx, std::index_sequence<index...>, Outcomes&... outcomes) {
    Forks& all = forks();
    (hand_over(std::get<index>(all.each), outcomes), ...);
    if (!all.forking.take_over(pointers_to<Fork>(all.each), cx)) return pending;
    return std::move(*conclude().ready_value());
  }

  template <class F>
  static void hand_over(ForkOf<F>& fork, Outcome<OutputOf<F>>& outcome) noexcept {
    fork.place = Fork::Place::here;
    if (!outcome.is_empty()) fork.end_with(outcome);
  }

  [[gnu::noinline]] Poll<Output> poll_forks(Context& cx) {
    if (stage_ == Stage::finished) throw_polled_after_end("parallel");
    Forks& all = forks();
    if (!all.forking.step(pointers_to<Fork>(all.each), cx, false)) return pending;
    Drain<Output> output = conclude();
    if (!output.ready_value()) throw_polled_after_end("parallel");
    return std::move(*output.ready_value());
  }

  Forks& forks() noexcept {
    if (std::exchange(stage_, Stage::spread) == Stage::unpolled) {
      std::apply([&](auto&... room) { std::construct_at(&forks_.held, room...); }, futures_);
    }
    return forks_.held;
  }

  Drain<Output> conclude() {
    struct Finish {
      ~Finish() { self.abandon(); }
      Parallel& self;
    } const finish{*this};
    if (!forks_.held.forking.rule.conclude()) return std::nullopt;
    return std::apply([](auto&... fork) { return ready_with_some<Output>(fork.outcome.extract()...); },
                      forks_.held.each);
  }

  [[gnu::noinline]] void abandon() noexcept {
    if (std::exchange(stage_, Stage::finished) == Stage::spread) return forks_.clear();
    std::apply([](auto&... room) { (room.clear(), ...); }, futures_);
  }

  std::tuple<Room<Fs>...> futures_;
  Stage stage_ = Stage::unpolled;
  Room<Forks> forks_;
};

}  // namespace rouse::detail
