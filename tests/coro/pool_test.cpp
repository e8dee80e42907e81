#include <pthread.h>

#include <algorithm>
#include <barrier>
#include <climits>
#include <cstdint>
#include <cstring>
#include <thread>

#include <rouse/detail/coro/pool.hpp>

#include "support/support.hpp"

namespace rouse::test {
namespace {

using detail::pool_allocate;
using detail::pool_free;

constexpr std::size_t block_size = 200;

TEST_CASE("blocks of every size are aligned and apart, and outlive the thread that took them") {
  constexpr std::size_t largest = 2100;  // This is larger than the largest block that is pooled.
  std::vector<char*> blocks(largest + 1);
  std::jthread([&] {
    for (std::size_t size = 1; size <= largest; ++size) {
      blocks[size] = static_cast<char*>(std::memset(pool_allocate(size), static_cast<char>(size), size));
    }
  }).join();

  for (std::size_t size = 1; size <= largest; ++size) {
    CAPTURE(size);
    REQUIRE(reinterpret_cast<std::uintptr_t>(blocks[size]) % detail::pool_alignment == 0);
    REQUIRE(std::string_view(blocks[size], size).find_first_not_of(static_cast<char>(size)) == std::string_view::npos);
    pool_free(blocks[size], size);
  }
}

// Under AddressSanitizer the pool is bypassed, so each kind of build has only the cases that mean something in that
// build.
#if defined(__SANITIZE_ADDRESS__) || ROUSE_HAS_FEATURE(address_sanitizer)

TEST_CASE("AddressSanitizer sees a use after free") {
  const ChildResult child = run_in_child([] {
    void* block = pool_allocate(block_size);
    pool_free(block, block_size);
    *static_cast<volatile char*>(block) = 1;
  });
  CHECK_MESSAGE(child.printed("heap-use-after-free"), child.output);
}

#else

/// The number of bytes that an arena and a thread's cache may keep for reuse.
constexpr std::size_t slack = std::size_t{2} << 20;

void allocate_all(std::vector<void*>& blocks) {
  for (void*& block : blocks) block = pool_allocate(block_size);
}

void free_all(const std::vector<void*>& blocks) {
  for (void* block : blocks) pool_free(block, block_size);
}

TEST_CASE("a thread can use the pool while it is ending, and leaves no block behind") {
  // The destructor of a pthread key releases the thread's cache. The destructor of this test's key sets the key again,
  // so it also runs in each later round of destructors. ThreadSanitizer ends its own support for the thread in the last
  // round.
  static constexpr int rounds = PTHREAD_DESTRUCTOR_ITERATIONS - (under_tsan ? 1 : 0);
  static pthread_key_t key;
  static int calls = 0;
  const ChildResult child = run_in_child([] {
    const auto swap_block = [](void* block) {
      pool_free(block, block_size);
      if (++calls < rounds) pthread_setspecific(key, pool_allocate(block_size));
    };
    std::jthread([&] {
      void* block = pool_allocate(block_size);
      CHECK(detail::pool_footprint() > 0);
      CHECK(pthread_key_create(&key, swap_block) == 0);
      pthread_setspecific(key, block);
    }).join();
    CHECK(calls == rounds);
    CHECK(detail::pool_footprint() == 0);
  });
  CHECK_MESSAGE(child.succeeded(), child.output);
}

TEST_CASE("the pool stays bounded while one thread only allocates and another only frees") {
  constexpr int rounds = 100;  // The rounds allocate 20 MB in all.
  std::vector<void*> blocks(1000);
  std::barrier turn(2);
  const std::size_t before = detail::pool_footprint();
  const std::jthread freer([&] {
    for (int round = 0; round < rounds; ++round) {
      turn.arrive_and_wait();
      free_all(blocks);
      turn.arrive_and_wait();
    }
  });

  std::size_t peak = 0;
  for (int round = 0; round < rounds; ++round) {
    allocate_all(blocks);
    peak = std::max(peak, detail::pool_footprint());
    turn.arrive_and_wait();
    turn.arrive_and_wait();
  }
  CHECK(peak <= before + slack);
}

TEST_CASE("the pool gives memory back after a burst") {
  std::vector<void*> blocks(100'000);
  const std::size_t before = detail::pool_footprint();
  allocate_all(blocks);
  CHECK(detail::pool_footprint() >= blocks.size() * block_size);
  SUBCASE("freed here") { free_all(blocks); }
  SUBCASE("freed on another thread") {
    std::jthread([&] { free_all(blocks); }).join();
  }
  CHECK(detail::pool_footprint() <= before + slack);
}

#endif

}  // namespace
}  // namespace rouse::test
