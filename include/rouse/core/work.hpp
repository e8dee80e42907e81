// Whatever runs a future also takes a callable that returns one.
#pragma once

#include <concepts>
#include <type_traits>

#include <rouse/core/future.hpp>
#include <rouse/detail/core/work.hpp>

namespace rouse {

/// A future, or a callable without arguments that returns one. The callable is called at the first poll and lives as
/// long as its future, so a coroutine lambda's captures never dangle.
template <class W>
concept Work = Future<W> || requires(std::decay_t<W>& make) {
  { make() } -> Future;
};

/// What a piece of `Work` yields.
template <Work W>
using WorkOutput = OutputOf<detail::FutureOf<W>>;

}  // namespace rouse
