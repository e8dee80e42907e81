#pragma once

#include <concepts>
#include <functional>
#include <type_traits>
#include <utility>

#include <rouse/detail/thread/blocking_region.hpp>

namespace rouse {

/// Calls `fn` on this thread, and returns its result. `fn` may block, and may call `block_on`: another thread runs this
/// worker's tasks meanwhile. The other futures of the calling task wait, and the call cannot be cancelled.
///
/// Outside a task, and inside another `block_in_place`, this only calls `fn`. In a simulation or a `LocalRuntime`, the
/// other tasks run only while `fn` is inside `block_on`.
///
/// Errors: throws the exception of `fn`. Throws `std::system_error`, without calling `fn`, if the other thread cannot
/// be started.
template <std::invocable Fn>
std::invoke_result_t<Fn> block_in_place(Fn&& fn) {
  const detail::BlockingRegion region;
  return std::invoke(std::forward<Fn>(fn));
}

}  // namespace rouse
