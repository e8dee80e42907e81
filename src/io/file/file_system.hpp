// The interface between `File` and `rouse::fs` on one side, and the kernel or a simulated disk on the other.
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <rouse/core/result.hpp>

namespace rouse::detail {

// An offset that does not fit in `off_t` becomes negative, and is refused. With a narrower `off_t`, it would wrap.
static_assert(sizeof(off_t) == sizeof(std::uint64_t), "compile with -D_FILE_OFFSET_BITS=64");

/// A read or a write, or the rest of one.
struct FileTransfer {
  /// This offset stands for the file's position, as it does for `preadv2`.
  static constexpr off_t at_position = -1;

  static FileTransfer read(std::span<std::byte> buffer, off_t offset) noexcept { return {false, buffer, offset}; }
  static FileTransfer write(std::span<const std::byte> bytes, off_t offset) noexcept {
    return {true, {const_cast<std::byte*>(bytes.data()), bytes.size()}, offset};
  }

  void advance(std::size_t count) noexcept {
    bytes = bytes.subspan(count);
    if (offset != at_position) offset += static_cast<off_t>(count);
  }

  bool is_write;
  std::span<std::byte> bytes;
  off_t offset;
};

/// The system calls on files. They may block, except for `seek` and `close`. Those that give a `long` give the system
/// call's value, or a negated `errno`. A relative path starts at `directory`, which is a descriptor or `AT_FDCWD`.
class FileSystem {
 public:
  virtual long open(int directory, const std::string& path, int flags, unsigned permissions) noexcept = 0;
  virtual long close(int fd) noexcept = 0;
  /// Makes one call, which may be short.
  virtual long transfer(int fd, const FileTransfer& transfer) noexcept = 0;
  virtual long seek(int fd, off_t offset, int whence) noexcept = 0;
  virtual long sync(int fd) noexcept = 0;
  virtual long truncate(int fd, off_t size) noexcept = 0;
  virtual long status(int fd, struct stat& found) noexcept = 0;
  virtual long set_owner(int fd, uid_t user, gid_t group) noexcept = 0;
  virtual long set_permissions(int fd, unsigned permissions) noexcept = 0;

  virtual long status(const std::string& path, struct stat& found) noexcept = 0;
  virtual long rename(int directory, const std::string& from, const std::string& to) noexcept = 0;
  /// Removes a file or an empty directory.
  virtual long remove(int directory, const std::string& path) noexcept = 0;
  virtual Result<void> remove_all(const std::string& path) = 0;
  virtual Result<void> create_directories(const std::string& path) = 0;
  /// The names are in any order, and without `.` and `..`.
  virtual Result<std::vector<std::string>> list(const std::string& path) = 0;
  /// Gives nothing unless `path` is a symbolic link.
  virtual std::optional<std::filesystem::path> read_link(const std::filesystem::path& path) = 0;
  /// Draws a number for the name of a temporary file.
  virtual long draw_random(std::uint64_t& number) noexcept = 0;

 protected:
  ~FileSystem() = default;
};

FileSystem& kernel_file_system() noexcept;
/// The kernel's `transfer`, without the virtual call.
long transfer_in_kernel(int fd, const FileTransfer& transfer) noexcept;
/// The file system of the calling task's simulated process, or else the kernel's.
FileSystem& current_file_system() noexcept;

/// In a simulation, throws `UsageError` for a path below `/dev`, `/proc` or `/sys`, which no disk holds.
void refuse_kernel_path_in_simulation(const std::string& path);

/// The error for a negated `errno` of a call on a file.
std::error_code file_error(long result) noexcept;

/// Turns a value or a negated `errno` into success or that error.
inline Result<void> file_outcome(long value) noexcept { return value < 0 ? file_error(value) : Result<void>(); }

/// Owns a descriptor of a file system, or holds the error of the call that was to open it.
class FileHandle {
 public:
  FileHandle(FileSystem& system, long fd_or_error) noexcept : system_(&system), fd_(static_cast<int>(fd_or_error)) {}
  FileHandle(FileHandle&& other) noexcept : system_(other.system_), fd_(other.release()) {}
  FileHandle& operator=(FileHandle other) noexcept {
    std::swap(system_, other.system_);
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~FileHandle() {
    if (is_open()) system_->close(fd_);
  }

  FileSystem& system() const noexcept { return *system_; }
  bool is_open() const noexcept { return fd_ >= 0; }
  std::error_code error() const noexcept { return file_outcome(fd_).error(); }
  int get() const noexcept { return fd_; }
  int release() noexcept { return std::exchange(fd_, -1); }

 private:
  FileSystem* system_;
  int fd_;
};

}  // namespace rouse::detail
