#include "io/file/replace.hpp"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <optional>

#include "io/file/open_file.hpp"

namespace rouse::detail {
namespace {

/// Linux follows no more symbolic links in one path.
constexpr int most_links = 40;

/// Follows the links at the end of `path`, even if the last one leads to no file yet.
Result<std::filesystem::path> final_target(std::filesystem::path path) {
  for (int links = 0; links < most_links; ++links) {
    std::error_code error;
    const std::filesystem::path target = std::filesystem::read_symlink(path, error);
    if (error) return path;
    path = path.parent_path() / target;
  }
  return std::errc::too_many_symbolic_link_levels;
}

/// Gives `file` the content, and the owner and permissions of the file that it is to replace.
Result<void> fill(const OwnedFd& file, std::span<const std::byte> bytes, const std::optional<struct stat>& old) {
  if (Result<void> written = write_to(file, bytes); !written) return written;
  if (old) {
    // Without privileges, a process can give a file one of its own groups, but no other owner.
    const bool has_owner = fchown(file.get(), old->st_uid, old->st_gid) == 0;
    [[maybe_unused]] const bool has_group = has_owner || fchown(file.get(), -1U, old->st_gid) == 0;
    // Under another owner, a set-user-ID bit would hand out that owner's rights.
    if (fchmod(file.get(), old->st_mode & (has_owner ? ALLPERMS : ACCESSPERMS)) < 0) return last_error();
  }
  return fsync(file.get()) < 0 ? last_error() : Result<void>();
}

}  // namespace

Result<void> replace_file(const std::string& path, std::span<const std::byte> bytes) {
  const Result<std::filesystem::path> target = final_target(path);
  if (!target) return target.error();
  std::optional<struct stat> old(std::in_place);
  // The kernel follows the links here too, and refuses those that `fs.protected_symlinks` forbids.
  if (stat(path.c_str(), &*old) < 0) {
    if (errno != ENOENT || !target->has_filename()) return last_error();
    old.reset();
  }
  // A rename would replace a device such as /dev/null too.
  if (old && !S_ISREG(old->st_mode))
    return S_ISDIR(old->st_mode) ? std::errc::is_a_directory : std::errc::not_supported;

  const std::string name = target->filename();
  const OwnedFd directory = open_path(AT_FDCWD, target->parent_path() / ".", O_RDONLY | O_DIRECTORY);
  std::uint64_t number = 0;
  if (!directory.is_open() || getrandom(&number, sizeof number, 0) < 0) return last_error();
  const std::string temporary = ".rouse-" + std::to_string(number) + ".tmp";
  // The old file may be secret, so nobody else may open the new one before it has its permissions.
  const OwnedFd file = open_path(directory.get(), temporary, O_WRONLY | O_CREAT | O_EXCL, old ? 0600 : 0666);
  if (!file.is_open()) return last_error();

  Result<void> done = fill(file, bytes, old);
  if (done && renameat(directory.get(), temporary.c_str(), directory.get(), name.c_str()) < 0) done = last_error();
  if (done) return fsync(directory.get()) < 0 ? last_error() : done;
  unlinkat(directory.get(), temporary.c_str(), 0);
  return done;
}

}  // namespace rouse::detail
