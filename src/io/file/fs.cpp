#include <rouse/io/fs.hpp>

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "io/file/file_call.hpp"
#include "io/file/open_file.hpp"
#include "io/file/replace.hpp"

namespace rouse::fs {
namespace {

using detail::contains_nul;
using detail::current_file_system;
using detail::file_outcome;
using detail::FileHandle;

/// The room that `read` starts with for a file that claims to be empty, as pipes and the files of /proc do.
constexpr std::size_t first_room = 4096;

/// Runs `call(paths...)` on the blocking pool.
template <class Call, class... Paths>
Task<std::invoke_result_t<Call, const Paths&...>> with_paths(Call call, Paths... paths) {
  (detail::refuse_kernel_path_in_simulation(paths), ...);
  if ((contains_nul(paths) || ...)) co_return std::errc::invalid_argument;
  co_return co_await detail::spawn_file_call([&] { return call(std::as_const(paths)...); });
}

/// Stops early once `caller` has expired, so that an abandoned read of an endless file does not use up the memory.
Result<std::string> read_to_end(const std::string& path, std::size_t limit, const std::weak_ptr<void>& caller) {
  const FileHandle file = detail::open_path(AT_FDCWD, path, O_RDONLY);
  if (!file.is_open()) return file.error();
  struct stat status{};
  if (const Result<void> known = file_outcome(file.system().status(file.get(), status)); !known) return known.error();
  // The files of /sys claim more than they hold, and those claims fit in the first room.
  const std::size_t claimed = S_ISREG(status.st_mode) ? static_cast<std::size_t>(status.st_size) : 0;
  if (claimed > std::max(limit, first_room)) return Errc::too_long;

  // One byte is added, so that the read that finds the end needs no larger string.
  std::string text(claimed > 0 ? claimed + 1 : first_room, '\0');
  std::size_t size = 0;
  while (!caller.expired()) {
    if (size == text.size()) text.resize(size + std::min(size, limit - size) + 1);
    const auto room = Buffer(text).subspan(size);
    const long count = transfer_blocking(file, detail::FileTransfer::read(room, detail::FileTransfer::at_position));
    if (count < 0) return detail::file_error(count);
    if (count == 0) break;
    size += static_cast<std::size_t>(count);
    if (size > limit) return Errc::too_long;
  }
  text.resize(size);
  return text;
}

}  // namespace

Task<Result<std::string>> read(std::string path, std::size_t limit) {
  detail::refuse_kernel_path_in_simulation(path);
  if (contains_nul(path)) co_return std::errc::invalid_argument;
  const auto alive = std::make_shared<char>();
  auto call = [path = std::move(path), limit, caller = std::weak_ptr(alive)] {
    return read_to_end(path, limit, caller);
  };
  auto reading = detail::spawn_file_call(std::move(call), true);
  co_return co_await reading;
}

Task<Result<void>> write(std::string path, Bytes bytes) {
  const auto call = [bytes](const std::string& name) -> Result<void> {
    FileHandle file = detail::open_path(AT_FDCWD, name, O_WRONLY | O_CREAT | O_TRUNC);
    if (!file.is_open()) return file.error();
    // A network file system may report a full disk only when the file is closed.
    return detail::write_to(file, bytes).and_then([&] { return file_outcome(file.system().close(file.release())); });
  };
  return with_paths(call, std::move(path));
}

Task<Result<void>> replace(std::string path, Bytes bytes) {
  return with_paths([bytes](const std::string& name) { return detail::replace_file(name, bytes); }, std::move(path));
}

Task<Result<void>> rename(std::string from, std::string to) {
  const auto call = [](const std::string& old_name, const std::string& new_name) {
    return file_outcome(current_file_system().rename(AT_FDCWD, old_name, new_name));
  };
  return with_paths(call, std::move(from), std::move(to));
}

Task<Result<void>> remove(std::string path) {
  const auto call = [](const std::string& name) { return file_outcome(current_file_system().remove(AT_FDCWD, name)); };
  return with_paths(call, std::move(path));
}

Task<Result<void>> remove_all(std::string path) {
  return with_paths([](const std::string& name) { return current_file_system().remove_all(name); }, std::move(path));
}

Task<Result<void>> create_directories(std::string path) {
  const auto call = [](const std::string& name) { return current_file_system().create_directories(name); };
  return with_paths(call, std::move(path));
}

Task<Result<std::vector<std::string>>> list(std::string directory) {
  const auto call = [](const std::string& name) {
    Result<std::vector<std::string>> names = current_file_system().list(name);
    if (names) std::ranges::sort(*names);
    return names;
  };
  return with_paths(call, std::move(directory));
}

Task<Result<Status>> status(std::string path) {
  const auto call = [](const std::string& name) -> Result<Status> {
    struct stat found{};
    if (const Result<void> known = file_outcome(current_file_system().status(name, found)); !known)
      return known.error();
    const auto modified = std::chrono::seconds(found.st_mtim.tv_sec) + std::chrono::nanoseconds(found.st_mtim.tv_nsec);
    return Status{.is_file = S_ISREG(found.st_mode),
                  .is_directory = S_ISDIR(found.st_mode),
                  .size = static_cast<std::uint64_t>(found.st_size),
                  .permissions = found.st_mode & ALLPERMS,
                  .modified = std::chrono::system_clock::time_point(
                      std::chrono::floor<std::chrono::system_clock::duration>(modified))};
  };
  return with_paths(call, std::move(path));
}

}  // namespace rouse::fs
