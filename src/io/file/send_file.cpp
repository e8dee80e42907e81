// `sendfile` has no flag that keeps it from waiting for the disk, so each call runs on the blocking pool. The socket is
// non-blocking, so the wait for a slow peer takes no thread.
#include "io/file/send_file.hpp"

#include <fcntl.h>
#include <sys/sendfile.h>

#include <algorithm>

#include <rouse/runtime/blocking.hpp>

#include "io/stream_errors.hpp"
#include "io/without_sigpipe.hpp"

namespace rouse::detail {
namespace {

/// A drain waits for one call, and a disk reads this much in a few milliseconds.
constexpr std::uint64_t largest_send = std::uint64_t{2} * 1024 * 1024;

/// Gives a duplicate of the socket's descriptor if the socket has room. With the duplicate, another thread can close
/// the socket without waiting for the disk, and the call cannot reach a descriptor that has reused the number.
Raw duplicate_if_writable(Descriptor& socket) noexcept {
  const Raw readiness = socket.check_ready(Direction::out);
  return readiness < 0 ? readiness : or_errno(fcntl(socket.native_handle(), F_DUPFD_CLOEXEC, 0));
}

}  // namespace

Task<Result<std::uint64_t>> send_file(std::shared_ptr<Descriptor> socket, const OpenFile& file, off_t offset,
                                      std::uint64_t count) {
  std::uint64_t sent = 0;
  while (sent < count) {
    Attempt waiting(socket, Direction::out, [&] { return CheckResult(duplicate_if_writable(*socket)); });
    const Result<std::size_t> room = co_await waiting;
    if (!room) co_return room.error();
    const OwnedFd duplicate(static_cast<int>(*room));

    const std::size_t size = std::min(count - sent, largest_send);
    const auto call = [&] { return or_errno(sendfile(duplicate.get(), file.fd(), &offset, size)); };
    const Raw result = co_await spawn_blocking([&] {
      const Raw outcome = without_sigpipe(size, call);
      return outcome < 0 ? note_failure(*socket, outcome) : outcome;
    });
    if (result == 0) break;
    if (result > 0) sent += static_cast<std::uint64_t>(result);
    if (result > 0 || result == -EAGAIN || result == -EINTR) continue;
    co_return file_error(static_cast<int>(-result));
  }
  co_return sent;
}

}  // namespace rouse::detail
