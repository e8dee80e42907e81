#include "io/file/open_file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <sys/vfs.h>

#include <string_view>

#include "io/without_sigpipe.hpp"

namespace rouse::detail {
namespace {

/// The C library's `preadv2` is a cancellation point, which would cost each cached read two atomic operations.
long read_without_waiting(int fd, const FileTransfer& transfer) noexcept {
  const iovec piece{transfer.bytes.data(), transfer.bytes.size()};
  const long low = transfer.offset;
  const long high = transfer.offset >> 32;  // A 64-bit kernel ignores this half.
  return or_errno(syscall(SYS_preadv2, fd, &piece, 1L, low, high, RWF_NOWAIT));
}

/// With `RWF_NOWAIT`, Linux 5.9 and 5.10 can give 0 before the end of the file, as readv(2) says.
bool nowait_can_end_early() noexcept {
  utsname system{};
  uname(&system);
  const std::string_view release = system.release;
  return release.starts_with("5.9.") || release.starts_with("5.10.");
}

}  // namespace

long transfer_blocking(const FileHandle& file, FileTransfer transfer) noexcept {
  if (!transfer.is_write) return file.system().transfer(file.get(), transfer);
  const std::size_t size = transfer.bytes.size();
  // The call after a short write gives the reason for it.
  while (!transfer.bytes.empty()) {
    const long count = file.system().transfer(file.get(), transfer);
    if (count <= 0) return count == 0 ? -ENOSPC : count;
    transfer.advance(static_cast<std::size_t>(count));
  }
  return static_cast<long>(size);
}

Result<void> write_to(const FileHandle& file, std::span<const std::byte> bytes) noexcept {
  const auto write = [&] { return transfer_blocking(file, FileTransfer::write(bytes, FileTransfer::at_position)); };
  // Other tasks run on this thread during a simulated write, and must not inherit its signal mask.
  return file_outcome(simulated_system() ? write() : without_sigpipe(bytes.size(), write));
}

FileHandle open_path(int directory, const std::string& path, int flags, unsigned permissions) noexcept {
  FileSystem& system = current_file_system();
  return {system, system.open(directory, path, flags, permissions)};
}

std::error_code OpenFile::open(const std::string& path, int flags, unsigned permissions) noexcept {
  FileHandle opened = open_path(AT_FDCWD, path, flags, permissions);
  if (!opened.is_open()) return opened.error();
  if (SimulatedSystem* simulated = simulated_system()) {
    simulated_by_ = simulated->share();
    is_seekable_ = true;
    is_direct_ = (flags & O_DIRECT) != 0;
    appends_ = (flags & O_APPEND) != 0;
    handle_ = std::move(opened);
    return {};
  }
  const std::error_code error = adopt(opened.get());
  if (!error) opened.release();
  return error;
}

std::error_code OpenFile::adopt(int fd) noexcept {
  struct stat status{};
  struct statfs system{};
  const int flags = fcntl(fd, F_GETFL);
  if (flags < 0 || fstat(fd, &status) < 0) return last_error();
  is_seekable_ = lseek(fd, 0, SEEK_CUR) >= 0 || errno != ESPIPE;
  is_storage_ = S_ISREG(status.st_mode) || S_ISBLK(status.st_mode);
  is_in_memory_ = S_ISREG(status.st_mode) && fstatfs(fd, &system) == 0 && system.f_type == TMPFS_MAGIC;
  is_direct_ = (flags & O_DIRECT) != 0;
  appends_ = (flags & O_APPEND) != 0;
  handle_ = FileHandle(kernel_file_system(), fd);
  return {};
}

long OpenFile::read_in_place(const FileTransfer& transfer) const noexcept {
  // A direct read waits for the device even with `RWF_NOWAIT`.
  if (!is_storage_ || is_direct_ || !takes_nowait_ || transfer.bytes.size() > largest_copy) return -1;
  // tmpfs refuses the flag, but a read of it waits no more than any other use of memory does.
  const long count = is_in_memory_ ? transfer_in_kernel(fd(), transfer) : read_without_waiting(fd(), transfer);
  if (count == -EOPNOTSUPP || count == -ENOSYS) takes_nowait_ = false;
  return count > 0 || (count == 0 && !nowait_can_end_early()) ? count : -1;
}

bool OpenFile::suits_ring(const FileTransfer& transfer) const noexcept {
  // A file that refuses `RWF_NOWAIT` may be one of /proc, whose read may never end. A runtime could not close its ring.
  if (!is_storage_ || !takes_nowait_) return false;
  // io_uring does not lock the position, so a call that completed late would undo another's seek or write.
  if (transfer.offset == FileTransfer::at_position) return false;
  if (is_direct_) return true;
  // The kernel hands most buffered writes to a thread of its own, which takes longer to wake than the pool's. The
  // thread that submits a buffered read does the copying.
  return !transfer.is_write && transfer.bytes.size() <= largest_copy;
}

}  // namespace rouse::detail
