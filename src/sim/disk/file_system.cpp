#include "sim/disk/file_system.hpp"

#include <fcntl.h>

#include <cerrno>
#include <climits>
#include <limits>
#include <new>
#include <utility>

#include "sim/disk/disk_call.hpp"
#include "sim/simulation.hpp"

namespace rouse::detail {
namespace {

constexpr unsigned simulated_umask = 022;
constexpr off_t size_of_a_directory = 4096;
constexpr off_t largest_offset = std::numeric_limits<off_t>::max();

off_t size_of_inode(const SimInode& inode) noexcept {
  return inode.data ? static_cast<off_t>(inode.data->size()) : size_of_a_directory;
}

long describe_inode(const SimInode& inode, struct stat& found) noexcept {
  found = {};
  found.st_mode = (inode.is_directory() ? S_IFDIR : S_IFREG) | inode.permissions;
  found.st_size = size_of_inode(inode);
  found.st_mtim = {.tv_sec = inode.modified / std::chrono::seconds(1),
                   .tv_nsec = (inode.modified % std::chrono::seconds(1)).count()};
  return 0;
}

void remove_entries(SimDisk& disk, SimInode& directory) {
  for (SimInode* inode = &directory; !directory.entries.empty();) {
    while (!inode->entries.empty()) inode = inode->entries.begin()->second.get();
    disk.remove(*std::exchange(inode, inode->parent));
  }
}

}  // namespace

/// Where a path leads.
struct SimFileSystem::Lookup {
  /// False for the root, and for a path that ends in `.` or `..`.
  bool names_an_entry() const noexcept { return !name.empty() && name != "." && name != ".."; }
  /// The negated `errno` for a call that needs the inode to exist, or 0.
  long absence() const noexcept {
    if (error != 0) return error;
    if (inode == nullptr) return -ENOENT;
    return ends_in_slash && !inode->is_directory() ? -ENOTDIR : 0;
  }

  long error = 0;                 ///< A negated `errno` if the last name could not be looked up.
  SimInode* directory = nullptr;  ///< Where the last name was looked up.
  std::string_view name = {};
  SimInode* inode = nullptr;  ///< Null if the directory has no such name.
  bool ends_in_slash = false;
};

// The working directory is the root.
SimFileSystem::Lookup SimFileSystem::look_up(int directory, std::string_view path) {
  if (path.empty()) return {.error = -ENOENT};
  if (path.size() >= PATH_MAX) return {.error = -ENAMETOOLONG};
  return look_up(directory == AT_FDCWD || path.front() == '/' ? host_.disk.root() : *opened_.at(directory).inode, path);
}

SimFileSystem::Lookup SimFileSystem::look_up(SimInode& start, std::string_view path) {
  Lookup found{.directory = &start, .inode = &start, .ends_in_slash = path.back() == '/'};
  for (std::size_t at = 0; (at = path.find_first_not_of('/', at)) != std::string_view::npos; at += found.name.size()) {
    if (found.inode == nullptr || found.inode->parent == nullptr) return {.error = -ENOENT};
    if (!found.inode->is_directory()) return {.error = -ENOTDIR};
    found.directory = found.inode;
    found.name = path.substr(at, path.find('/', at) - at);
    if (found.name.size() > NAME_MAX) return {.error = -ENAMETOOLONG};
    if (found.name == "..") found.inode = found.directory->parent;
    if (!found.names_an_entry()) continue;
    const auto entry = found.directory->entries.find(found.name);
    found.inode = entry == found.directory->entries.end() ? nullptr : entry->second.get();
  }
  return found;
}

template <class Call>
long SimFileSystem::at_once(Call call) noexcept {
  if (died.is_set()) return -EIO;
  try {
    return call();
  } catch (const std::bad_alloc&) {
    Simulation::fail_for_memory();
    return -ENOMEM;
  }
}

template <class Call>
long SimFileSystem::after_delay(Call call) noexcept {
  if (running_call != nullptr && !died.is_set()) {
    const EventQueue& events = host_.simulation.events;
    const Duration delay = host_.disk.random.up_to(host_.disk.options.longest_delay);
    running_call->wait_until(events.clock(host_.index).reading_at(delay.after(events.now())));
  }
  return at_once(call);
}

bool SimFileSystem::injects_error(const char* call, const SimInode& inode) {
  if (!host_.disk.random.chance(host_.disk.options.errors)) return false;
  host_.record(std::string("gets an I/O error from a ") + call + " of " + inode.path());
  return true;
}

void SimFileSystem::cut_off() noexcept {
  while (!opened_.empty()) close(opened_.begin()->first);
  died.set();
}

long SimFileSystem::open(int directory, const std::string& path, int flags, unsigned permissions) noexcept {
  return after_delay([&] { return open_now(look_up(directory, path), flags, permissions); });
}

long SimFileSystem::open_now(Lookup found, int flags, unsigned permissions) {
  if (found.error == 0 && (flags & O_CREAT) != 0) {
    if (found.ends_in_slash && found.names_an_entry()) return -EISDIR;
    if (found.inode != nullptr && (flags & O_EXCL) != 0) return -EEXIST;
    if (found.inode == nullptr) {
      found.inode = &host_.disk.create(*found.directory, found.name, false, permissions & ALLPERMS & ~simulated_umask);
    }
  }
  if (const long error = found.absence(); error != 0) return error;
  SimInode& inode = *found.inode;
  if (inode.is_directory() && (flags & O_ACCMODE) != O_RDONLY) return -EISDIR;
  if (!inode.is_directory() && (flags & O_DIRECTORY) != 0) return -ENOTDIR;
  if ((flags & O_TRUNC) != 0) host_.disk.truncate(inode, 0);

  const int fd = opened_.empty() ? 0 : opened_.rbegin()->first + 1;
  opened_.emplace(fd, Opened{.inode = inode.shared_from_this(), .flags = flags, .failed_syncs = inode.failed_syncs});
  ++inode.openers;
  return fd;
}

long SimFileSystem::close(int fd) noexcept {
  return at_once([&] {
    host_.disk.close(*opened_.at(fd).inode);
    opened_.erase(fd);
    return 0;
  });
}

long SimFileSystem::transfer(int fd, const FileTransfer& transfer) noexcept {
  return after_delay([&]() -> long {
    Opened& file = opened_.at(fd);
    if ((file.flags & O_ACCMODE) == (transfer.is_write ? O_RDONLY : O_WRONLY)) return -EBADF;
    const bool is_at_position = transfer.offset == FileTransfer::at_position;
    off_t offset = is_at_position ? file.position : transfer.offset;
    if (transfer.is_write && (file.flags & O_APPEND) != 0) offset = size_of_inode(*file.inode);
    const off_t size = std::ssize(transfer.bytes);
    if (offset < 0 || size > largest_offset - offset) return -EINVAL;
    if (file.inode->is_directory()) return -EISDIR;
    // The buffer's address is not checked, since it differs between runs.
    if ((file.flags & O_DIRECT) != 0 && (offset | size) % off_t{SimFileData::sector_size} != 0) return -EINVAL;

    const long count = transfer.is_write ? write(file, offset, transfer.bytes) : read(file, offset, transfer.bytes);
    if (is_at_position && count > 0) file.position = offset + count;
    return count;
  });
}

long SimFileSystem::read(const Opened& file, off_t offset, std::span<std::byte> buffer) {
  if (injects_error("read", *file.inode)) return -EIO;
  return static_cast<long>(file.inode->data->read(static_cast<std::uint64_t>(offset), buffer));
}

long SimFileSystem::write(const Opened& file, off_t offset, std::span<const std::byte> bytes) {
  if (injects_error("write", *file.inode)) return -EIO;
  const std::size_t count = host_.disk.write(*file.inode, static_cast<std::uint64_t>(offset), bytes);
  host_.simulation.recorder.observe(bytes.first(count));
  host_.note_output();
  if (count > 0) return static_cast<long>(count);
  host_.record("has no space for a write of " + file.inode->path());
  return -ENOSPC;
}

long SimFileSystem::seek(int fd, off_t offset, int whence) noexcept {
  return at_once([&]() -> long {
    Opened& file = opened_.at(fd);
    off_t base = whence == SEEK_CUR ? file.position : 0;
    if (whence == SEEK_END) base = size_of_inode(*file.inode);
    if (offset < -base || offset > largest_offset - base) return -EINVAL;
    return file.position = base + offset;
  });
}

long SimFileSystem::sync(int fd) noexcept {
  if (died.is_set()) return -EIO;
  const std::uint64_t end = host_.disk.begin_sync(*opened_.at(fd).inode);
  return after_delay([&] {
    Opened& file = opened_.at(fd);
    SimInode& inode = *file.inode;
    if (injects_error("sync", inode)) {
      if (inode.is_directory()) return -EIO;
      inode.data->fail_sync(end, host_.disk.random);
      ++inode.failed_syncs;
    } else {
      host_.disk.finish_sync(inode, end);
    }
    // Linux reports a failure once to each descriptor that was open at the time.
    return std::exchange(file.failed_syncs, inode.failed_syncs) == inode.failed_syncs ? 0 : -EIO;
  });
}

long SimFileSystem::truncate(int fd, off_t size) noexcept {
  return after_delay([&] {
    const Opened& file = opened_.at(fd);
    if (size < 0 || (file.flags & O_ACCMODE) == O_RDONLY) return -EINVAL;
    host_.disk.truncate(*file.inode, static_cast<std::uint64_t>(size));
    return 0;
  });
}

long SimFileSystem::status(int fd, struct stat& found) noexcept {
  return at_once([&] { return describe_inode(*opened_.at(fd).inode, found); });
}

long SimFileSystem::set_permissions(int fd, unsigned permissions) noexcept {
  return at_once([&] {
    opened_.at(fd).inode->permissions = permissions;
    return 0;
  });
}

long SimFileSystem::status(const std::string& path, struct stat& found) noexcept {
  return after_delay([&] {
    const Lookup place = look_up(AT_FDCWD, path);
    return place.absence() != 0 ? place.absence() : describe_inode(*place.inode, found);
  });
}

long SimFileSystem::rename(int directory, const std::string& from, const std::string& to) noexcept {
  return after_delay([&] { return rename_now(look_up(directory, from), look_up(directory, to)); });
}

// The checks are in the kernel's order, which decides the error where several apply.
long SimFileSystem::rename_now(const Lookup& source, const Lookup& target) {
  if (source.error != 0) return source.error;
  if (target.error != 0) return target.error;
  if (!source.names_an_entry() || !target.names_an_entry()) return -EBUSY;
  if (source.absence() != 0) return source.absence();
  const bool moves_directory = source.inode->is_directory();
  if (!moves_directory && target.ends_in_slash) return -ENOTDIR;
  if (target.directory->is_within(*source.inode)) return -EINVAL;
  if (target.inode == source.inode) return 0;
  if (target.inode != nullptr) {
    if (source.directory->is_within(*target.inode)) return -ENOTEMPTY;
    if (target.inode->is_directory() != moves_directory) return moves_directory ? -ENOTDIR : -EISDIR;
    if (!target.inode->entries.empty()) return -ENOTEMPTY;
  }
  host_.disk.rename(*source.inode, *target.directory, target.name);
  return 0;
}

long SimFileSystem::remove_now(const Lookup& found) {
  if (found.absence() != 0) return found.absence();
  if (found.name.empty()) return -EBUSY;
  if (found.name == ".") return -EINVAL;
  if (found.name == ".." || !found.inode->entries.empty()) return -ENOTEMPTY;
  host_.disk.remove(*found.inode);
  return 0;
}

long SimFileSystem::remove(int directory, const std::string& path) noexcept {
  return after_delay([&] { return remove_now(look_up(directory, path)); });
}

Result<void> SimFileSystem::remove_all(const std::string& path) {
  return file_outcome(after_delay([&] {
    if (const Lookup found = look_up(AT_FDCWD, path); found.absence() == 0) remove_entries(host_.disk, *found.inode);
    const long result = remove_now(look_up(AT_FDCWD, path));
    return result == -ENOENT ? 0 : result;
  }));
}

Result<void> SimFileSystem::create_directories(const std::string& path) {
  return file_outcome(after_delay([&]() -> long {
    if (path.empty()) return -EINVAL;
    const Lookup whole = look_up(AT_FDCWD, path);
    if (whole.error != 0 && whole.error != -ENOENT) return whole.error;
    if (whole.absence() == 0) return whole.inode->is_directory() ? 0 : -ENOTDIR;
    SimInode* directory = &host_.disk.root();
    for (std::size_t end = 0; end != std::string::npos;) {
      const std::size_t begin = std::exchange(end, path.find('/', end + 1));
      const Lookup found = look_up(*directory, std::string_view(path).substr(begin, end - begin));
      if (found.error != 0) return found.error;
      if (found.inode != nullptr && !found.inode->is_directory()) return -EEXIST;
      directory =
          found.inode ? found.inode : &host_.disk.create(*directory, found.name, true, ACCESSPERMS & ~simulated_umask);
    }
    return 0;
  }));
}

Result<std::vector<std::string>> SimFileSystem::list(const std::string& path) {
  std::vector<std::string> names;
  const long result = after_delay([&]() -> long {
    const Lookup found = look_up(AT_FDCWD, path);
    if (found.absence() != 0) return found.absence();
    if (!found.inode->is_directory()) return -ENOTDIR;
    for (const auto& entry : found.inode->entries) names.push_back(entry.first);
    return 0;
  });
  return file_outcome(result).transform([&] { return std::move(names); });
}

long SimFileSystem::draw_random(std::uint64_t& number) noexcept {
  number = host_.disk.random.bits();
  return 0;
}

}  // namespace rouse::detail
