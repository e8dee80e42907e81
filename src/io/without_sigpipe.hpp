#pragma once

#include <cerrno>
#include <csignal>
#include <cstddef>
#include <utility>

namespace rouse::detail {

inline bool is_sigpipe_pending() noexcept {
  sigset_t pending_signals;
  return sigpending(&pending_signals) == 0 && sigismember(&pending_signals, SIGPIPE) == 1;
}

/// Only the calls of sockets take `MSG_NOSIGNAL`. For any other `write` of `size` bytes, this function blocks
/// `SIGPIPE`, and consumes the signal if the write raised it. `write` gives a count, or a negated `errno`.
template <class Write>
long without_sigpipe(std::size_t size, Write write) noexcept {
  sigset_t sigpipe;
  sigset_t before;
  sigemptyset(&sigpipe);
  sigaddset(&sigpipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &sigpipe, &before);
  const bool was_blocked = sigismember(&before, SIGPIPE) == 1;
  const bool was_pending = was_blocked && is_sigpipe_pending();

  const long result = write();
  // The reader's closing can cut a write short, and that short write raises the signal too.
  const bool is_short = result > 0 && std::cmp_less(result, size);
  if (result == -EPIPE || (!was_blocked && is_short)) {
    const timespec at_once{};
    sigtimedwait(&sigpipe, nullptr, &at_once);
    // If the program had a `SIGPIPE` pending for this thread, the write's signal merged with it, and both are consumed.
    // A signal that was pending for the whole process did not merge, and is still pending.
    if (was_pending && !is_sigpipe_pending()) raise(SIGPIPE);
  }
  if (!was_blocked) pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return result;
}

}  // namespace rouse::detail
