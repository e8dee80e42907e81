#pragma once

#include <utility>

#include <rouse/core/work.hpp>
#include <rouse/detail/flow/parallel.hpp>
#include <rouse/flow/join.hpp>

namespace rouse {

/// Does `join` for CPU-bound work. Awaiting the returned future gives a `std::tuple` of the results, as `join` does.
///
/// Each future is called a fork. Idle workers may steal forks, so the forks must be safe to run at the same time. A
/// fork may borrow from the caller, await anything and throw. A fork that is neither stolen nor kept waiting allocates
/// nothing. A long computation lets other tasks have their turns. Without a runtime, `parallel` behaves as `join`.
///
/// Errors: as for `join`.
///
/// Cancel safety: as for `join`. The drain waits for the forks that run on other workers.
///
/// Needs draining: yes, once it has been polled, since its forks may be running as tasks of their own.
template <Future... Fs>
  requires(sizeof...(Fs) > 0)
auto parallel(Fs&&... futures) {
  return detail::Parallel<typename detail::Owned<Fs>::Type...>(std::in_place, std::forward<Fs>(futures)...);
}
/// Not for users. Refuses an argument that is not a future.
template <int = 0>
void parallel(detail::NotAFuture, detail::NotAFuture = {}, detail::NotAFuture = {}, detail::NotAFuture = {});

}  // namespace rouse
