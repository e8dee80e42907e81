/// Calls on whole files and on directories. Each is one call on the blocking pool.
///
/// Errors: the system's, such as `std::errc::no_such_file_or_directory` or `permission_denied`. A path with a zero byte
/// gives `std::errc::invalid_argument`.
///
/// Cancel safety: a call that has not started never starts. A call that has started is waited for, and gives its
/// result.
///
/// Needs draining: yes, once a thread has started the call. The exception is `fs::read`.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <rouse/core/result.hpp>
#include <rouse/coro/task.hpp>
#include <rouse/io/bytes.hpp>

namespace rouse::fs {

/// Reads a file to its end, whatever size the file claims to have.
///
/// Errors: `Errc::too_long` for more than `limit` bytes.
///
/// Cancel safety: a call that has started is abandoned, since a FIFO may never end. What it has read is dropped.
Task<Result<std::string>> read(std::string path, std::size_t limit = SIZE_MAX);

/// Creates or truncates a file, and writes all of the bytes. The call does not sync, and after a failure the file may
/// hold a first part of the bytes.
Task<Result<void>> write(std::string path, Bytes bytes ROUSE_LIFETIMEBOUND);
template <detail::TemporaryBytes R>
auto write(std::string path, R&& bytes ROUSE_LIFETIMEBOUND) {
  return detail::ViewsTemporary(fs::write(std::move(path), Bytes(bytes)));
}

/// Creates or replaces a regular file so that readers, and a restart after a crash, see either the old content or all
/// of the new. The call writes and syncs a temporary file in the same directory, renames it, and syncs the directory. A
/// replaced file keeps its permissions, and its owner as far as this process may set one. A symbolic link is followed.
/// If the call fails, the old content stays, unless it was the last sync that failed.
///
/// Errors: `std::errc::is_a_directory` or `not_supported` if the path is not a regular file.
Task<Result<void>> replace(std::string path, Bytes bytes ROUSE_LIFETIMEBOUND);
template <detail::TemporaryBytes R>
auto replace(std::string path, R&& bytes ROUSE_LIFETIMEBOUND) {
  return detail::ViewsTemporary(fs::replace(std::move(path), Bytes(bytes)));
}

/// Renames `from`, and replaces `to` if it exists.
///
/// Errors: `std::errc::cross_device_link` unless both paths are on one file system.
Task<Result<void>> rename(std::string from, std::string to);
/// Removes a file, a symbolic link or an empty directory. A path that does not exist is an error.
Task<Result<void>> remove(std::string path);
/// Removes a path and all that is below it, without following symbolic links. A path that does not exist is no error.
Task<Result<void>> remove_all(std::string path);
/// Creates a directory and its missing parents. A directory that exists already is no error.
Task<Result<void>> create_directories(std::string path);
/// The names in a directory, sorted, and without `.` and `..`.
Task<Result<std::vector<std::string>>> list(std::string directory);

/// What `status` gives.
struct Status {
  bool is_file = false;  ///< A regular file.
  bool is_directory = false;
  std::uint64_t size = 0;
  unsigned permissions = 0;
  std::chrono::system_clock::time_point modified;
};

/// Gives a path's type, size, permissions and time of modification. Symbolic links are followed.
Task<Result<Status>> status(std::string path);

}  // namespace rouse::fs
