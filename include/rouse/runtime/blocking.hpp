#pragma once

#include <concepts>
#include <source_location>
#include <type_traits>
#include <utility>

#include <rouse/detail/core/closure_guard.hpp>
#include <rouse/detail/runtime/blocking_job.hpp>
#include <rouse/runtime/unhandled.hpp>

namespace rouse {

/// The type of `abandonable`.
struct Abandonable {};
/// Marks a blocking call that owns all of its data, so that a cancellation need not wait for the call.
inline constexpr Abandonable abandonable;

/// A future that calls `fn()` on a thread that may block. The future gives the value that `fn` returns. The call is
/// queued at the first poll, in the current runtime's pool, or in the process's pool outside a runtime.
///
/// Errors: the future throws what `fn` throws, or `std::system_error` if the pool needs a thread and cannot start one.
///
/// Cancel safety: a call that has not started never starts. A call that has started is waited for and gives its result,
/// so `fn` may borrow.
///
/// Needs draining: yes, once a thread has started the call.
template <class Fn>
  requires std::invocable<std::decay_t<Fn>&>
auto spawn_blocking(Fn&& fn, std::source_location place = std::source_location::current()) {
  return detail::Blocking<std::decay_t<Fn>, detail::is_miscompiled_closure<Fn>>(std::forward<Fn>(fn), false, place);
}

/// `spawn_blocking` for a call that may never return, and that borrows nothing.
///
/// Errors: as above.
///
/// Cancel safety: a call that has started is abandoned. Its result is dropped, and its exception goes to the runtime's
/// exception handler. Neither `~Runtime` nor the process's exit waits for the call.
///
/// Needs draining: no, but the drain of an `abandonable` call gives its result if the call has ended.
template <class Fn>
  requires std::invocable<std::decay_t<Fn>&>
auto spawn_blocking(Abandonable, Fn&& fn, std::source_location place = std::source_location::current()) {
  return detail::Blocking<std::decay_t<Fn>, detail::is_miscompiled_closure<Fn>>(std::forward<Fn>(fn), true, place);
}

}  // namespace rouse
