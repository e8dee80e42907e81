// `sendfile` has no flag that keeps it from waiting for the disk, so each call runs on the blocking pool. The socket is
// non-blocking, so the wait for a slow peer takes no thread.
#include "io/file/send_file.hpp"

#include <fcntl.h>
#include <sys/sendfile.h>

#include <algorithm>
#include <utility>
#include <vector>

#include <rouse/runtime/blocking.hpp>

#include "io/file/transferring.hpp"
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

Task<Result<std::uint64_t>> send_in_kernel(std::shared_ptr<Descriptor> socket, const OpenFile& file, off_t offset,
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
    co_return file_error(result);
  }
  co_return sent;
}

/// A simulated file and a simulated socket have no kernel between them.
Task<Result<std::uint64_t>> send_by_copying(std::shared_ptr<Descriptor> socket,
                                            const std::shared_ptr<const OpenFile>& file, off_t offset,
                                            std::uint64_t count) {
  if (offset < 0 && count > 0) co_return std::errc::invalid_argument;
  std::vector<std::byte> buffer(std::min<std::uint64_t>(count, largest_copy));
  std::uint64_t sent = 0;
  while (sent < count) {
    const std::span room = std::span(buffer).first(std::min<std::uint64_t>(count - sent, buffer.size()));
    Transferring reading(file, FileTransfer::read(room, offset + static_cast<off_t>(sent)));
    const Result<std::size_t> size = co_await reading;
    if (!size) co_return size.error();
    for (Bytes rest = room.first(*size); !rest.empty();) {
      Attempt sending(socket, Direction::out, [&] {
        const Raw result = socket->send({&rest, 1});
        return result < 0 ? note_failure(*socket, result) : result;
      });
      const Result<std::size_t> taken = co_await sending;
      if (!taken) co_return taken.error();
      rest = rest.subspan(*taken);
    }
    sent += *size;
    if (*size < room.size()) break;
  }
  co_return sent;
}

}  // namespace

Task<Result<std::uint64_t>> send_file(std::shared_ptr<Descriptor> socket, const std::shared_ptr<const OpenFile>& file,
                                      off_t offset, std::uint64_t count) {
  if (file->simulated_by()) return send_by_copying(std::move(socket), file, offset, count);
  return send_in_kernel(std::move(socket), *file, offset, count);
}

}  // namespace rouse::detail
