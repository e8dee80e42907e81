// What the library assumes of the CPU and the kernel.
#include <doctest/doctest.h>
#include <unistd.h>

#include <cstdlib>
#include <string>
#include <utility>

#include <rouse/detail/core/atomics.hpp>

namespace rouse::test {

TEST_CASE("the CPU's cache lines are no longer than the padding, and no shorter than a prefetch's step") {
  const long line = sysconf(_SC_LEVEL1_DCACHE_LINESIZE);
  if (line <= 0) return;  // The C library does not know.
  CHECK(std::cmp_less_equal(line, detail::cache_line));
  CHECK(std::cmp_greater_equal(line, detail::prefetch_step));
}

TEST_CASE("a page is at most 64 kB, and as large as qemu was asked to make it") {
  CHECK(getpagesize() <= 64 * 1024);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): getenv() is unsafe only beside a setenv()
  if (const char* asked = std::getenv("QEMU_PAGESIZE")) CHECK(getpagesize() == std::stoi(asked));
}

}  // namespace rouse::test
