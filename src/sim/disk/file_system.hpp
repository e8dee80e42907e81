#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string_view>

#include <rouse/sync/event.hpp>
#include <rouse/sync/semaphore.hpp>

#include "io/file/file_system.hpp"

namespace rouse::detail {

class DiskCall;
class SimHost;
struct SimInode;

/// One simulated process's descriptors, and its system calls on the host's disk. The calls fail as those of Linux do
/// for root. A call that needs the disk first waits for it, and then takes effect at once.
class SimFileSystem final : public FileSystem {
 public:
  explicit SimFileSystem(SimHost& host) : host_(host) {}

  /// The process has died. Its files are closed, and its calls fail from now on, even those that are under way.
  void cut_off() noexcept;

  long open(int directory, const std::string& path, int flags, unsigned permissions) noexcept override;
  long close(int fd) noexcept override;
  long transfer(int fd, const FileTransfer& transfer) noexcept override;
  long seek(int fd, off_t offset, int whence) noexcept override;
  long sync(int fd) noexcept override;
  long truncate(int fd, off_t size) noexcept override;
  long status(int fd, struct stat& found) noexcept override;
  long set_owner(int, uid_t, gid_t) noexcept override { return 0; }
  long set_permissions(int fd, unsigned permissions) noexcept override;

  long status(const std::string& path, struct stat& found) noexcept override;
  long rename(int directory, const std::string& from, const std::string& to) noexcept override;
  long remove(int directory, const std::string& path) noexcept override;
  Result<void> remove_all(const std::string& path) override;
  Result<void> create_directories(const std::string& path) override;
  Result<std::vector<std::string>> list(const std::string& path) override;
  std::optional<std::filesystem::path> read_link(const std::filesystem::path&) override { return std::nullopt; }
  long draw_random(std::uint64_t& number) noexcept override;

  /// As many calls run at once as a runtime has blocking threads by default. Each of those calls takes a stack.
  static constexpr std::size_t most_running_calls = 512;

  Semaphore call_slots{most_running_calls};
  Event died;
  DiskCall* running_call = nullptr;  ///< The call whose stack the thread is on.

 private:
  struct Opened {
    std::shared_ptr<SimInode> inode;
    int flags;
    std::uint64_t failed_syncs;  ///< How many of the inode's failed syncs this descriptor knows of.
    off_t position = 0;
  };
  struct Lookup;

  /// Gives the value of `call()`, unless the process is dead or memory runs out.
  template <class Call>
  long at_once(Call call) noexcept;
  /// Does the same after the disk's delay.
  template <class Call>
  long after_delay(Call call) noexcept;
  /// Decides whether the call gets an `EIO`.
  bool injects_error(const char* call, const SimInode& inode);
  long read(const Opened& file, off_t offset, std::span<std::byte> buffer);
  long write(const Opened& file, off_t offset, std::span<const std::byte> bytes);
  Lookup look_up(int directory, std::string_view path);
  static Lookup look_up(SimInode& start, std::string_view path);
  long open_now(Lookup found, int flags, unsigned permissions);
  long rename_now(const Lookup& source, const Lookup& target);
  long remove_now(const Lookup& found);

  SimHost& host_;
  std::map<int, Opened> opened_;
};

}  // namespace rouse::detail
