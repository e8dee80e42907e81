// Each thread has one thread context, and only that thread touches it.
#pragma once

#include <cstddef>

#include <rouse/core/context.hpp>
#include <rouse/detail/core/override.hpp>
#include <rouse/detail/core/poll_state.hpp>
#include <rouse/detail/thread/fork_state.hpp>
#include <rouse/detail/thread/services.hpp>

namespace rouse::detail {

/// The three parts have three owners. They are one object so that an executor can save or clear all of them at once.
struct ThreadContext {
  PollState poll = {};     ///< Belongs to the poll that is under way.
  ForkState forks = {};    ///< Belongs to `parallel`.
  Services services = {};  ///< Belongs to whoever runs tasks on the thread.
};

/// The calling thread's context. The function is out of line so that all shared libraries see one context, and so that
/// a fiber that has changed threads cannot keep the old address.
ThreadContext& thread_context() noexcept;

/// `thread_context()` without the call, for a future that has a `Context`. Null under a foreign executor.
inline ThreadContext* thread_context_of(const Context& cx) noexcept {
  static_assert(offsetof(ThreadContext, poll) == 0);
  return reinterpret_cast<ThreadContext*>(cx.poll_state());
}

/// The calling thread's poll state, without a call unless the executor is foreign.
inline PollState& poll_state_of(const Context& cx) noexcept {
  if (cx.poll_state() != nullptr) [[likely]]
    return *cx.poll_state();
  return thread_context().poll;
}

}  // namespace rouse::detail
