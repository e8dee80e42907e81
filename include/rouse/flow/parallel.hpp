#pragma once

#include <utility>

#include <rouse/core/work.hpp>
#include <rouse/detail/flow/parallel.hpp>
#include <rouse/flow/join.hpp>

namespace rouse {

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
