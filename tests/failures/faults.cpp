#include "failures/faults.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <limits>
#include <new>
#include <system_error>

namespace rouse::test {
namespace {

constexpr long no_fault = std::numeric_limits<long>::max();
constinit std::atomic<long> calls_before_fault = no_fault;
constinit std::atomic<bool> faults_last = false;

bool is_fault() noexcept {
  const long left = calls_before_fault--;
  return left == 0 || (left < 0 && faults_last);
}

void* allocate_or_null(std::size_t size, std::align_val_t alignment = {}) noexcept {
  void* block = nullptr;
  const std::size_t boundary = std::max(static_cast<std::size_t>(alignment), alignof(std::max_align_t));
  return !is_fault() && posix_memalign(&block, boundary, std::max<std::size_t>(size, 1)) == 0 ? block : nullptr;
}

void* allocate_or_throw(std::size_t size, std::align_val_t alignment = {}) {
  if (void* block = allocate_or_null(size, alignment)) return block;
  throw std::bad_alloc();
}

Task<> pause_twice(Census::Token) {
  co_await yield_now();
  co_await sleep(1us);
}

Task<int> work_in_scope(Census& census, int number, bool ends, Census::Token) {
  co_await scope([&](Scope& children) -> Task<> {
    children.spawn(pause_twice(census.token()));
    co_await finally(sleep(ends ? 0h : 1h), pause_twice(census.token()));
  });
  co_return number;
}

}  // namespace

Task<int> Witness::job(int number) { return work_in_scope(borrowed, number, true, borrowed.token()); }

Task<int> Witness::endless_job() { return work_in_scope(borrowed, 0, false, borrowed.token()); }

bool call_with_faults(FaultPlan plan, const std::function<bool()>& call) {
  bool is_right = false;
  bool ran_short = false;
  std::exception_ptr unexpected;
  faults_last = plan.lasts;
  calls_before_fault = plan.first;
  try {
    is_right = call();
  } catch (const std::bad_alloc&) {
    ran_short = true;
  } catch (const std::system_error& error) {
    ran_short =
        error.code() == std::errc::not_enough_memory || error.code() == std::errc::resource_unavailable_try_again;
    if (!ran_short) unexpected = std::current_exception();
  } catch (...) {
    unexpected = std::current_exception();
  }
  const bool met_fault = calls_before_fault.exchange(no_fault) < 0;
  if (unexpected) CHECK(message_of(unexpected) == "no other exception");
  CHECK((is_right || (ran_short && met_fault)));
  return met_fault;
}

void for_each_fault(const std::function<bool(FaultPlan)>& attempt) {
  for (const bool lasts : {false, true}) {
    long first = 0;
    for (;; ++first) {
      CAPTURE(first);
      CAPTURE(lasts);
      if (!attempt({first, lasts})) break;
    }
    CHECK(first > 0);
  }
}

void check_under_faults(const std::function<Task<bool>(Witness&)>& scenario) {
  for (const std::size_t workers : {1, 2}) {
    for_each_fault([&](FaultPlan plan) {
      Witness witness;
      bool met_fault = false;
      {
        // A second exception in a join, say, goes to the handler.
        Runtime runtime({.workers = workers, .on_unhandled_exception = [](const UnhandledException&) {}});
        met_fault = call_with_faults(plan, [&] { return runtime.block_on(scenario(witness)); });
        CHECK(witness.borrowed.alive() == 0);
        CHECK(runtime.block_on(scenario(witness)));
        runtime.run();
      }
      CHECK(witness.detached.alive() == 0);
      return met_fault;
    });
  }
}

}  // namespace rouse::test

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
using StartThread = int(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);
/// The sanitizer's own `pthread_create`, or null without a sanitizer.
extern "C" [[gnu::weak]] StartThread __interceptor_pthread_create;

extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*),
                              void* argument) noexcept {
  if (rouse::test::is_fault()) return EAGAIN;
  StartThread* real = __interceptor_pthread_create;
  if (real == nullptr) real = reinterpret_cast<StartThread*>(dlsym(RTLD_NEXT, "pthread_create"));
  return real(thread, attributes, body, argument);
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

// A sanitizer has its own version of each form, so every form must be replaced. If they were inlined, g++ would warn
// that free() is given memory from new.
#define ROUSE_REPLACE_ALLOCATION(new_, delete_)                                                             \
  [[gnu::noinline]] void* new_(std::size_t size) { return rouse::test::allocate_or_throw(size); }           \
  [[gnu::noinline]] void* new_(std::size_t size, std::align_val_t to) {                                     \
    return rouse::test::allocate_or_throw(size, to);                                                        \
  }                                                                                                         \
  [[gnu::noinline]] void* new_(std::size_t size, const std::nothrow_t&) noexcept {                          \
    return rouse::test::allocate_or_null(size);                                                             \
  }                                                                                                         \
  [[gnu::noinline]] void delete_(void* block) noexcept { std::free(block); }                                \
  [[gnu::noinline]] void delete_(void* block, std::size_t) noexcept { std::free(block); }                   \
  [[gnu::noinline]] void delete_(void* block, std::align_val_t) noexcept { std::free(block); }              \
  [[gnu::noinline]] void delete_(void* block, std::size_t, std::align_val_t) noexcept { std::free(block); } \
  [[gnu::noinline]] void delete_(void* block, const std::nothrow_t&) noexcept { std::free(block); }

ROUSE_REPLACE_ALLOCATION(operator new, operator delete)
ROUSE_REPLACE_ALLOCATION(operator new[], operator delete[])
