// The kernel reports a broken connection to one call only. Every call on a stream passes its failures through these
// functions, so that a read reports the cause whichever call got it.
#pragma once

#include "io/descriptor.hpp"

namespace rouse::detail {

/// Returns the result of a failed call unchanged, and records the error if it means that the connection has broken.
[[gnu::cold]] Raw note_failure(Descriptor& stream, Raw result) noexcept;

/// The result of a read that gave no bytes. One read reports a broken connection, even if the kernel gave the error to
/// another call.
[[gnu::cold]] Raw end_or_failure(Descriptor& from, Raw result) noexcept;

/// As `end_or_failure`, for a peek, which leaves the cause for a read to report again.
[[gnu::cold]] Raw peeked_end_or_failure(Descriptor& from, Raw result) noexcept;

/// Throws `UsageError` if a read of a stream has no room, and so could not be told from the end.
inline void refuse_empty_buffer(std::span<std::byte> buffer) {
  if (buffer.empty()) throw_usage_error("a read was given an empty buffer, whose 0 bytes would look like the end");
}

}  // namespace rouse::detail
