// What the tests of child processes and of standard streams share.
#pragma once

#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

#include <rouse/rouse.hpp>

#include "io/system.hpp"
#include "support/descriptors.hpp"
#include "support/executors.hpp"
#include "support/scratch_folder.hpp"
#include "support/support.hpp"

namespace rouse::test {

using detail::OwnedFd;

/// True if this process has no child, neither a running one nor a zombie.
inline bool has_no_children() {
  siginfo_t info{};
  return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) < 0 && errno == ECHILD;
}

/// Makes a file, and returns its path.
inline std::string make_file(const std::string& path, const std::string& text, unsigned permissions = 0644) {
  std::ofstream(path) << text;
  std::filesystem::permissions(path, static_cast<std::filesystem::perms>(permissions));
  return path;
}

/// While this object lives, the permissions of files apply to the calling thread even if the tests run as root.
class WithoutRootsAccess {
 public:
  WithoutRootsAccess() noexcept { setfsuid(65534); }
  WithoutRootsAccess(const WithoutRootsAccess&) = delete;
  WithoutRootsAccess& operator=(const WithoutRootsAccess&) = delete;
  ~WithoutRootsAccess() {
    setfsuid(geteuid());
    prctl(PR_SET_DUMPABLE, 1);  // Changing the id has cleared this flag, which LeakSanitizer needs.
  }
};

/// Text in which a lost, repeated or misplaced piece shows.
inline std::string varied_text(std::size_t size) {
  std::string text;
  for (int number = 0; text.size() < 70'001; ++number) text += std::to_string(number) + ' ';
  while (text.size() < size) text.append(text, 0, size - text.size());
  text.resize(size);
  return text;
}

/// Reads until the stream ends, or until `limit` bytes have come.
inline Task<std::string> read_text(ReaderRef stream, std::size_t limit = std::string::npos) {
  std::string text;
  std::string chunk(16'384, '\0');
  while (text.size() < limit) {
    const Result<std::size_t> count =
        co_await read_some(stream, std::span(chunk).first(std::min(chunk.size(), limit - text.size())));
    if (*count == 0) break;
    text.append(chunk, 0, *count);
  }
  co_return text;
}

/// Polls `future` once, and gives whether it has to wait.
template <class F>
auto is_pending_at_first(F& future) {
  return poll_fn([&future](Context& cx) -> Poll<bool> { return future.poll(cx).is_pending(); });
}

}  // namespace rouse::test
