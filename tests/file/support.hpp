// What the tests of files share.
#pragma once

#include <fcntl.h>
#include <linux/io_uring.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <functional>
#include <sstream>
#include <string>

#include <rouse/rouse.hpp>

#include "io/system.hpp"
#include "support/loopback.hpp"
#include "support/runtimes.hpp"
#include "support/scratch_folder.hpp"
#include "support/support.hpp"

namespace rouse::test {

/// Whether this build and this kernel allow rings. The answer comes from the kernel, and not from the code under test.
inline bool rings_are_allowed() {
#ifdef ROUSE_IO_URING
  io_uring_params parameters{};
  const detail::OwnedFd ring(static_cast<int>(syscall(SYS_io_uring_setup, 1, &parameters)));
  return ring.is_open() && (parameters.features & IORING_FEAT_NATIVE_WORKERS) != 0;
#else
  return false;
#endif
}

/// Runs `test` with io_uring and without, on one worker and on three. An unhandled exception fails the test.
inline void on_each_backend(const std::function<void(Runtime&)>& test) {
  for (const bool use_io_uring : {true, false}) {
    for (const std::size_t workers : {1, 3}) {
      CAPTURE(use_io_uring);
      CAPTURE(workers);
      Unhandled unhandled;
      {
        Runtime runtime(
            {.workers = workers, .on_unhandled_exception = unhandled.handler(), .use_io_uring = use_io_uring});
        test(runtime);
        if (!use_io_uring) CHECK(runtime.metrics().files.ring_calls == 0);
      }
      CHECK(unhandled.messages().empty());
    }
  }
}

inline void save(const std::string& path, const std::string& text) { REQUIRE((std::ofstream(path) << text).flush()); }

inline std::string load(const std::string& path) { return (std::ostringstream() << std::ifstream(path).rdbuf()).str(); }

/// Drops a file from the page cache, so that the next read has to wait. On tmpfs this has no effect.
inline void evict(const File& file) {
  REQUIRE(fdatasync(file.native_handle()) == 0);
  REQUIRE(posix_fadvise(file.native_handle(), 0, 0, POSIX_FADV_DONTNEED) == 0);
}

inline File new_file(const std::string& path) {
  return *block_on(File::open(path, {.create = true, .truncate = true}));
}

inline Task<std::string> read_rest(File file, std::size_t piece = 1000) {
  std::string text;
  for (std::string buffer(piece, '.');;) {
    const std::size_t count = *co_await file.read(buffer);
    if (count == 0) co_return text;
    text.append(buffer, 0, count);
  }
}

/// Makes writes stop short at `size`, as they do on a disk that fills up. Call this only in a child process.
inline void limit_file_size(rlim_t size) {
  const rlimit limit{size, size};
  REQUIRE((std::signal(SIGXFSZ, SIG_IGN) != SIG_ERR));
  REQUIRE(setrlimit(RLIMIT_FSIZE, &limit) == 0);
}

}  // namespace rouse::test
