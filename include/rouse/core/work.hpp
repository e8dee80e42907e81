// Every function that runs a future also accepts a callable that returns a future.
#pragma once

#include <concepts>
#include <type_traits>

#include <rouse/core/future.hpp>
#include <rouse/detail/core/not_a_future.hpp>
#include <rouse/detail/core/work.hpp>

namespace rouse {

/// A future, or a callable that takes no arguments and returns a future. The callable is called at the first poll and
/// lives as long as its future, so the captures of a coroutine lambda never dangle.
template <class W>
concept Work = Future<W> || detail::MakesFuture<W>;

/// The type of the result that a piece of `Work` gives.
template <Work W>
using WorkOutput = OutputOf<detail::FutureOf<W>>;

}  // namespace rouse
