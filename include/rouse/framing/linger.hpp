#pragma once

#include <rouse/coro/task.hpp>
#include <rouse/io/stream.hpp>
#include <rouse/time/clock.hpp>

namespace rouse {
namespace detail {
Task<Result<void>> shutdown_and_linger(ReaderRef in, WriterRef out, Duration limit);
}

/// Shuts down the stream's writing, and then discards what arrives until the peer ends too. Await this before you
/// destroy a connection that may have unread bytes: closing it at once would reset it, and the peer might lose the last
/// bytes that it was sent.
///
/// Errors: `Errc::elapsed` after `limit`, and the stream's.
///
/// Cancel safety: the stream may have been shut down, and the bytes that were read are lost.
template <class S>
  requires Readable<S> && Writable<S>
Task<Result<void>> shutdown_and_linger(S& stream ROUSE_LIFETIMEBOUND, Duration limit) {
  return detail::shutdown_and_linger(stream, stream, limit);
}

}  // namespace rouse
