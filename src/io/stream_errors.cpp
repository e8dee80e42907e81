#include "io/stream_errors.hpp"

#include <algorithm>
#include <array>
#include <cerrno>

namespace rouse::detail {
namespace {

/// For a read that has found the end: why the connection broke, or 0 if it ended in order.
int cause_of_end(Descriptor& from) noexcept {
  from.readiness.wait_for_calls(Direction::out);  // a write may have got the error, and not recorded it yet
  return from.broken_by;
}

}  // namespace

Raw note_failure(Descriptor& stream, Raw result) noexcept {
  constexpr std::array causes{ECONNRESET, ECONNABORTED, ECONNREFUSED, ETIMEDOUT, EHOSTUNREACH,
                              EHOSTDOWN,  ENETUNREACH,  ENETDOWN,     ENONET};
  if (std::ranges::count(causes, -result) > 0) stream.broken_by = static_cast<int>(-result);
  return result;
}

Raw end_or_failure(Descriptor& from, Raw result) noexcept {
  if (result < 0) {
    note_failure(from, result);
    if (from.broken_by == -result) from.read_has_reported = true;
    return result;
  }
  const int cause = cause_of_end(from);
  return cause != 0 && !from.read_has_reported.exchange(true) ? -cause : 0;
}

Raw peeked_end_or_failure(Descriptor& from, Raw result) noexcept {
  if (result < 0) return note_failure(from, result);
  const int cause = cause_of_end(from);
  return from.read_has_reported ? 0 : -cause;
}

}  // namespace rouse::detail
