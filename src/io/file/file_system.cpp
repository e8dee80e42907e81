#include "io/file/file_system.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/uio.h>

#include <cstdio>
#include <memory>
#include <string_view>

#include <rouse/core/errors.hpp>

#include "io/descriptor.hpp"
#include "io/simulated_system.hpp"
#include "io/system.hpp"

namespace rouse::detail {
namespace {

class KernelFileSystem final : public FileSystem {
 public:
  long open(int directory, const std::string& path, int flags, unsigned permissions) noexcept override {
    return or_errno(TEMP_FAILURE_RETRY(openat(directory, path.c_str(), flags | O_CLOEXEC | O_NOCTTY, permissions)));
  }
  long close(int fd) noexcept override { return or_errno(::close(fd)); }
  long transfer(int fd, const FileTransfer& transfer) noexcept override { return transfer_in_kernel(fd, transfer); }
  long seek(int fd, off_t offset, int whence) noexcept override {
    return or_errno(TEMP_FAILURE_RETRY(lseek(fd, offset, whence)));
  }
  long sync(int fd) noexcept override { return or_errno(TEMP_FAILURE_RETRY(fsync(fd))); }
  long truncate(int fd, off_t size) noexcept override { return or_errno(TEMP_FAILURE_RETRY(ftruncate(fd, size))); }
  long status(int fd, struct stat& found) noexcept override { return or_errno(TEMP_FAILURE_RETRY(fstat(fd, &found))); }
  long set_owner(int fd, uid_t user, gid_t group) noexcept override { return or_errno(fchown(fd, user, group)); }
  long set_permissions(int fd, unsigned permissions) noexcept override { return or_errno(fchmod(fd, permissions)); }

  long status(const std::string& path, struct stat& found) noexcept override {
    return or_errno(stat(path.c_str(), &found));
  }
  long rename(int directory, const std::string& from, const std::string& to) noexcept override {
    return or_errno(renameat(directory, from.c_str(), directory, to.c_str()));
  }
  long remove(int directory, const std::string& path) noexcept override {
    const long result = or_errno(unlinkat(directory, path.c_str(), 0));
    return result == -EISDIR ? or_errno(unlinkat(directory, path.c_str(), AT_REMOVEDIR)) : result;
  }

  Result<void> remove_all(const std::string& path) override {
    std::error_code error;
    std::filesystem::remove_all(path, error);
    return error ? error : Result<void>();
  }

  Result<void> create_directories(const std::string& path) override {
    std::error_code error;
    std::filesystem::create_directories(path, error);
    if (error == std::errc::file_exists)
      return std::errc::not_a_directory;  // libc++ says the first, libstdc++ the second.
    return error ? error : Result<void>();
  }

  Result<std::vector<std::string>> list(const std::string& path) override {
    const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(path.c_str()), closedir);
    if (!stream) return last_error();
    std::vector<std::string> names;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): only this thread has the stream
    for (const dirent* entry = nullptr; errno = 0, (entry = readdir(stream.get())) != nullptr;) {
      const std::string_view found = entry->d_name;
      if (found != "." && found != "..") names.emplace_back(found);
    }
    if (errno != 0) return last_error();
    return names;
  }

  std::optional<std::filesystem::path> read_link(const std::filesystem::path& path) override {
    std::error_code error;
    std::filesystem::path target = std::filesystem::read_symlink(path, error);
    return error ? std::nullopt : std::optional(std::move(target));
  }

  long draw_random(std::uint64_t& number) noexcept override { return or_errno(getrandom(&number, sizeof number, 0)); }
};

constinit KernelFileSystem files_of_kernel;

}  // namespace

FileSystem& kernel_file_system() noexcept { return files_of_kernel; }

long transfer_in_kernel(int fd, const FileTransfer& transfer) noexcept {
  const iovec piece{transfer.bytes.data(), transfer.bytes.size()};
  return or_errno(TEMP_FAILURE_RETRY((transfer.is_write ? pwritev2 : preadv2)(fd, &piece, 1, transfer.offset, 0)));
}

FileSystem& current_file_system() noexcept {
  SimulatedSystem* simulated = simulated_system();
  return simulated ? simulated->file_system() : files_of_kernel;
}

void refuse_kernel_path_in_simulation(const std::string& path) {
  if (path.starts_with("/dev/") || path.starts_with("/proc/") || path.starts_with("/sys/")) {
    refuse_in_simulation(path.c_str());
  }
}

std::error_code file_error(long result) noexcept { return result == -ESPIPE ? Errc::not_seekable : to_error(result); }

}  // namespace rouse::detail
