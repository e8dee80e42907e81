#include <rouse/io/file.hpp>

#include <fcntl.h>
#include <sys/stat.h>

#include <rouse/runtime/blocking.hpp>

#include "io/descriptor.hpp"
#include "io/system.hpp"

namespace rouse {
namespace {

using detail::last_error;
using detail::OwnedFd;

template <class Call>
Task<std::invoke_result_t<Call, int>> on_blocking_pool(std::shared_ptr<const OwnedFd> file, Call call) {
  detail::refuse_in_simulation("a File");
  if (!file) detail::throw_usage_error("this File is empty: it was moved from, or was never opened");
  co_return co_await spawn_blocking([&] { return call(file->get()); });
}

// An offset that does not fit in `off_t` becomes negative, and the kernel refuses it. With a narrower `off_t`, the
// offset would wrap instead.
static_assert(sizeof(off_t) == sizeof(std::uint64_t), "compile with -D_FILE_OFFSET_BITS=64");

/// Repeats `pread` or `pwrite` until all the bytes are transferred, or until a call transfers none.
template <class Transfer, class Byte>
Result<std::size_t> transfer_at(Transfer transfer, int fd, std::span<Byte> bytes, std::uint64_t offset) {
  std::size_t done = 0;
  while (done < bytes.size()) {
    const ssize_t count = transfer(fd, bytes.data() + done, bytes.size() - done, static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return errno == ESPIPE ? Errc::not_seekable : last_error();
    if (count > 0) done += static_cast<std::size_t>(count);
  }
  return done;
}

int open_flags(const OpenOptions& options) {
  const int changes =
      (options.create ? O_CREAT : 0) | (options.create_new ? O_CREAT | O_EXCL : 0) | (options.truncate ? O_TRUNC : 0);
  return O_CLOEXEC | O_NOCTTY | changes | (options.write || changes != 0 ? O_RDWR : O_RDONLY);
}

}  // namespace

Task<Result<File>> File::open(std::string path, OpenOptions options) {
  detail::refuse_in_simulation("a File");
  if (path.find('\0') != std::string::npos) co_return std::errc::invalid_argument;
  const int flags = open_flags(options);
  auto open = [path = std::move(path), flags, permissions = options.permissions]() -> Result<File> {
    // Allocating comes first, so that running out of memory leaves no file created or truncated.
    const auto fd = std::make_shared<OwnedFd>(-1);
    *fd = OwnedFd(static_cast<int>(TEMP_FAILURE_RETRY(::open(path.c_str(), flags, permissions))));
    if (!fd->is_open()) return last_error();
    File file;
    file.fd_ = fd;
    return file;
  };
  // Opening a FIFO waits for a writer, and opening a serial line waits for a carrier, perhaps for ever. So the call is
  // abandonable unless it may change the file.
  const bool changes_file = (flags & (O_CREAT | O_TRUNC)) != 0;
  auto opening = changes_file ? spawn_blocking(std::move(open)) : spawn_blocking(abandonable, std::move(open));
  co_return co_await opening;
}

Task<Result<std::size_t>> File::read_at(Buffer buffer, std::uint64_t offset) const {
  return on_blocking_pool(fd_, [=](int fd) { return transfer_at(pread, fd, buffer, offset); });
}

Task<Result<void>> File::write_at(Bytes bytes, std::uint64_t offset) const {
  return on_blocking_pool(fd_, [=](int fd) {
    return transfer_at(pwrite, fd, bytes, offset).and_then([&](std::size_t count) {
      return count == bytes.size() ? Result<void>() : std::errc::no_space_on_device;
    });
  });
}

Task<Result<void>> File::sync() const {
  return on_blocking_pool(fd_,
                          [](int fd) { return TEMP_FAILURE_RETRY(fsync(fd)) < 0 ? last_error() : Result<void>(); });
}

Task<Result<std::uint64_t>> File::size() const {
  return on_blocking_pool(fd_, [](int fd) -> Result<std::uint64_t> {
    struct stat status{};
    if (fstat(fd, &status) < 0) return last_error();
    return static_cast<std::uint64_t>(status.st_size);
  });
}

int File::native_handle() const noexcept { return fd_ ? fd_->get() : -1; }

}  // namespace rouse
