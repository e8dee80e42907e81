#pragma once

#include <cstddef>
#include <optional>
#include <tuple>
#include <utility>

#include <rouse/flow/fork.hpp>
#include <rouse/flow/join.hpp>

namespace rouse {
namespace detail {

template <class... Fs>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] Parallel {
  using Output = Joined<Fs...>;
  static constexpr std::size_t count = sizeof...(Fs);

 public:
  static constexpr bool from_fragile_closure = (FromFragileClosure<Fs> || ...);

  explicit Parallel(std::in_place_t, Fs&&... futures) : forks_(std::move(futures)...) {}

  Poll<Output> poll(Context& cx) {
    Ambient* here = cx.executor();
    // A fork inside a fork is the common case by far, and is inlined for as long as all goes well.
    if (!forking_.started && here != nullptr && here->fork_depth - 1 < most_nested_forks - 1 &&
        here->forks_until_check > 0 && offer_all(*here, std::make_index_sequence<count - 1>())) [[likely]] {
      forking_.started = true;
      --here->forks_until_check;
      ++here->fork_depth;
      const bool all_done = std::apply([&](auto&... fork) { return (run(fork, cx, *here) && ...); }, forks_);
      --here->fork_depth;
      if (all_done) [[likely]]
        return take_all();
      if (!forking_.take_over(pointers_to<Fork>(forks_), cx)) return pending;
    } else {
      if (finished_) throw_polled_after_end("parallel");
      if (!forking_.step(pointers_to<Fork>(forks_), cx, false)) return pending;
    }
    finished_ = true;
    if (!forking_.rule.conclude()) throw_polled_after_end("parallel");
    return take_all();
  }

  Drain<Output> poll_cancel(Context& cx) {
    if (finished_) return std::nullopt;
    if (!forking_.step(pointers_to<Fork>(forks_), cx, true)) return pending;
    finished_ = true;
    if (!forking_.rule.conclude()) return std::nullopt;
    return std::optional<Output>(take_all());
  }

  void describe(Inspector& inspector) const {
    std::apply([&](const auto&... fork) { (Forking::describe(fork, inspector), ...); }, forks_);
  }

 private:
  template <std::size_t... index>
  bool offer_all(Ambient& here, std::index_sequence<index...>) noexcept {
    if (here.forks == nullptr) return true;
    const std::size_t queued = here.forks->deque.size_for_owner();
    if (queued + count > ForkQueue::capacity) return false;
    (std::get<count - 1 - index>(forks_).offer(here), ...);
    if (queued == 0) here.forks->announce_forks();
    return true;
  }

  template <class F>
  static bool run(BranchOf<F, Fork>& fork, Context& cx, Ambient& here) noexcept {
    if (fork.place == Fork::Place::offered && !fork.take_back(here)) return false;
    fork.place = Fork::Place::here;
    return fork.poll(cx) && fork.has_value();
  }

  Output take_all() {
    finished_ = true;
    return std::apply([](auto&... fork) { return Output(fork.outcome.take()...); }, forks_);
  }

  std::tuple<BranchOf<Fs, Fork>...> forks_;
  bool finished_ = false;
  Forking forking_;
};

}  // namespace detail

/// `join` for CPU-bound work: idle workers may steal the futures, so these must be safe to run at the same time. They
/// may borrow from the caller, await anything and throw. A fork that is neither stolen nor kept waiting allocates
/// nothing. A long computation lets other tasks have their turns. Without a runtime it is `join`.
///
/// Cancel safety: as `join`. It waits for the forks that run elsewhere.
template <Future... Fs>
  requires(sizeof...(Fs) > 0)
auto parallel(Fs&&... futures) {
  return detail::Parallel<typename detail::Owned<Fs>::Type...>(std::in_place, std::forward<Fs>(futures)...);
}

}  // namespace rouse
