// The execution context of every `AsioStream`.
//
// Each WebSocket makes an Asio timer in its stream's context, whether or not it has timeouts. In any context but an
// `io_context`, that alone would make Asio start a thread. So this is an `io_context`, and it is not run until an
// operation on such a timer starts. It is never destroyed, because its thread may hold the last reference to a stream.
#pragma once

#include <atomic>
#include <exception>
#include <mutex>
#include <thread>

#include <rouse/core/errors.hpp>
#include <rouse/detail/asio/boost.hpp>
#include <rouse/detail/thread/thread_context.hpp>
#include <rouse/runtime/unhandled.hpp>

namespace rouse::detail {

inline net::io_context& timer_context() {
  // Simulations share one that is never run, so that no other thread can reach into them.
  if (thread_context().services.simulation != nullptr) {
    static auto* const never_run = new net::io_context;
    return *never_run;
  }
  static auto* const context = new net::io_context;
  return *context;
}

/// Starts the thread that runs `timer_context()`, unless it has been started. Asio calls this where nothing may be
/// thrown, so a failure is reported as an unhandled exception, which ends a simulation.
inline void ensure_timer_context_runs() noexcept {
  try {
    if (thread_context().services.simulation != nullptr) {
      throw_usage_error(
          "Asio's own timers use the real clock, so a simulation cannot run them, nor any other Asio object on an "
          "AsioStream's executor: use rouse::timeout in place of a WebSocket's timeout option");
    }
    static constinit std::mutex mutex;
    static constinit std::atomic<bool> is_started = false;
    if (is_started) return;
    const std::lock_guard guard(mutex);
    if (is_started) return;
    auto work = net::require(timer_context().get_executor(), net::execution::outstanding_work.tracked);
    const net::detail::signal_blocker leave_signals_to_other_threads;
    std::thread([work = std::move(work)] {
      for (;;) {
        try {
          work.context().run();
        } catch (...) {
          report_here(std::current_exception());
        }
      }
    }).detach();
    is_started = true;
  } catch (...) {
    report_here(std::current_exception());
  }
}

}  // namespace rouse::detail
