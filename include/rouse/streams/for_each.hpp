#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include <rouse/coro/task.hpp>
#include <rouse/detail/streams/for_each.hpp>
#include <rouse/detail/streams/pipe.hpp>
#include <rouse/streams/stream.hpp>

namespace rouse::streams {

/// Returns a future that calls `fn(item)` for each item in turn, and awaits the result if that is a future. A stream
/// that is an rvalue is closed afterwards, without blocking, also after an exception or a cancellation. A stream that
/// is an lvalue is borrowed, and stays open.
///
/// Errors: the future throws the first exception of the stream or of `fn`.
///
/// Cancel safety: the future that `fn` returned is drained, and its item is lost. The drain waits for the closing.
///
/// Needs draining: yes, once it has been polled.
template <Stream S, class Fn>
  requires std::invocable<std::decay_t<Fn>&, ItemOf<S>>
auto for_each(S&& stream, Fn&& fn) {
  static_assert(detail::VoidOrFutureOfVoid<std::invoke_result_t<std::decay_t<Fn>&, ItemOf<S>>>,
                "streams::for_each would discard what its function gives: return void, or a future of void");
  constexpr bool miscompiled = detail::holds_miscompiled_closure<S> || detail::is_miscompiled_closure<Fn>;
  return detail::MiscompiledIf<Task<>, miscompiled>(
      detail::visit_items_and_close<S, std::decay_t<Fn>>(std::forward<S>(stream), std::forward<Fn>(fn)));
}

}  // namespace rouse::streams
