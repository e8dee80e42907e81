#include "io/file/replace.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <optional>

#include "io/file/open_file.hpp"

namespace rouse::detail {
namespace {

/// Linux follows no more symbolic links in one path.
constexpr int most_links = 40;

/// Follows the links at the end of `path`, even if the last one leads to no file yet.
Result<std::filesystem::path> final_target(FileSystem& system, std::filesystem::path path) {
  for (int links = 0; links < most_links; ++links) {
    const std::optional<std::filesystem::path> target = system.read_link(path);
    if (!target) return path;
    path = path.parent_path() / *target;
  }
  return std::errc::too_many_symbolic_link_levels;
}

/// Gives `file` the content, and the owner and permissions of the file that it is to replace.
Result<void> fill(const FileHandle& file, std::span<const std::byte> bytes, const std::optional<struct stat>& old) {
  if (Result<void> written = write_to(file, bytes); !written) return written;
  FileSystem& system = file.system();
  if (old) {
    // Without privileges, a process can give a file one of its own groups, but no other owner.
    const bool has_owner = system.set_owner(file.get(), old->st_uid, old->st_gid) == 0;
    [[maybe_unused]] const bool has_group = has_owner || system.set_owner(file.get(), -1U, old->st_gid) == 0;
    // Under another owner, a set-user-ID bit would hand out that owner's rights.
    const long changed = system.set_permissions(file.get(), old->st_mode & (has_owner ? ALLPERMS : ACCESSPERMS));
    if (changed < 0) return file_outcome(changed);
  }
  return file_outcome(system.sync(file.get()));
}

}  // namespace

Result<void> replace_file(const std::string& path, std::span<const std::byte> bytes) {
  FileSystem& system = current_file_system();
  const Result<std::filesystem::path> target = final_target(system, path);
  if (!target) return target.error();
  std::optional<struct stat> old(std::in_place);
  // The kernel follows the links here too, and refuses those that `fs.protected_symlinks` forbids.
  if (const long found = system.status(path, *old); found < 0) {
    if (found != -ENOENT || !target->has_filename()) return file_outcome(found);
    old.reset();
  }
  // A rename would replace a device such as /dev/null too.
  if (old && !S_ISREG(old->st_mode))
    return S_ISDIR(old->st_mode) ? std::errc::is_a_directory : std::errc::not_supported;

  const std::string name = target->filename();
  const FileHandle directory = open_path(AT_FDCWD, target->parent_path() / ".", O_RDONLY | O_DIRECTORY);
  if (!directory.is_open()) return directory.error();
  std::uint64_t number = 0;
  if (const long drawn = system.draw_random(number); drawn < 0) return file_outcome(drawn);
  const std::string temporary = ".rouse-" + std::to_string(number) + ".tmp";
  // The old file may be secret, so nobody else may open the new one before it has its permissions.
  const FileHandle file = open_path(directory.get(), temporary, O_WRONLY | O_CREAT | O_EXCL, old ? 0600 : 0666);
  if (!file.is_open()) return file.error();

  Result<void> done = fill(file, bytes, old);
  if (done) done = file_outcome(system.rename(directory.get(), temporary, name));
  if (done) return file_outcome(system.sync(directory.get()));
  system.remove(directory.get(), temporary);
  return done;
}

}  // namespace rouse::detail
