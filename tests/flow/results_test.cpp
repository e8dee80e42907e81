// Any type can be a result or a message, however large or strictly aligned.
#include <pthread.h>

#include <array>
#include <cstdint>
#include <memory>

#include "flow/steps.hpp"

namespace rouse::test {
namespace {

bool is_on_threads_stack(const void* object) {
  pthread_attr_t attributes;
  void* bottom = nullptr;
  std::size_t size = 0;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstack(&attributes, &bottom, &size);
  pthread_attr_destroy(&attributes);
  return reinterpret_cast<std::uintptr_t>(object) - reinterpret_cast<std::uintptr_t>(bottom) < size;
}

/// Checks that each of its instances is aligned, and that no large instance is made on the stack.
template <std::size_t size, std::size_t alignment>
struct alignas(alignment) Sample {
  explicit Sample(int value) : number(value) { check_place(); }
  Sample(const Sample& other) : number(other.number) { check_place(); }
  Sample& operator=(const Sample&) = default;
  ~Sample() { number = 0; }

  [[gnu::noinline]] void check_place() const {
    // Without `volatile`, the compiler would assume that the address is aligned.
    const volatile auto address = reinterpret_cast<std::uintptr_t>(this);
    CHECK(address % alignment == 0);
    if (size > detail::largest_unboxed) CHECK_FALSE(is_on_threads_stack(this));
  }

  int number;
  std::array<char, size - sizeof(int)> rest{};
};

/// Gives the number that `read` finds in the future's result, without moving the result.
template <class F, class Read>
Task<int> read_result(F future, Read read) {
  co_return co_await poll_fn([&](Context& cx) -> Poll<int> {
    auto answer = future.poll(cx);
    if (answer.is_pending()) return pending;
    return read(answer.ready_value()).number;
  });
}

template <class T>
Task<T> copy_of(const T& original) {
  co_await yield_now();
  co_return original;
}

template <class T>
Generator<T> stream_of(const T& original) {
  co_yield original;
}

template <class T>
Task<> pass_everywhere() {
  const auto original = std::make_unique<T>(7);
  const auto make = [&] { return copy_of(*original); };
  const auto itself = [](T& value) -> T& { return value; };
  const auto inside = [](auto& wrapper) -> T& { return *wrapper; };
  const auto first = [](auto& some) -> T& { return std::get<0>(some); };
  const auto call = [&] { return *original; };
  TaskSet<T> set;
  set.spawn(make());
  Generator<T> stream = stream_of(*original);
  auto queue = channel<T>(1);
  queue.first.try_send(*original).value();
  auto reply = oneshot<T>();
  reply.first.send(*original).value();

  std::vector<Task<int>> ways;
  ways.push_back(read_result(timeout(1h, timeout(1h, make())), inside));
  ways.push_back(read_result(timeout(0s, shield(make())), inside));
  ways.push_back(read_result(join(make(), yield_now()), first));
  ways.push_back(read_result(select(make(), forever()), first));
  ways.push_back(read_result(parallel(make(), make()), first));
  ways.push_back(read_result(race(finally(make(), yield_now()), spawn(make())), itself));
  ways.push_back(read_result(scope([&](Scope&) { return make(); }), itself));
  // A large temporary would overflow this small stack.
  ways.push_back(read_result(fiber(call, {.stack_size = 16 << 10}), itself));
  ways.push_back(read_result(spawn_blocking(call), itself));
  ways.push_back(read_result(set.next(), inside));
  ways.push_back(read_result(stream.next(), inside));
  ways.push_back(read_result(queue.second.recv(), inside));
  ways.push_back(read_result(std::move(reply.second), inside));
  ways.push_back(read_result(from_callback<T>([&](const Completion<T>& done) { done(*original); }), inside));
  ways.push_back(read_result(under_test(make()), inside));
  for (Task<int>& way : ways) {
    const int number = co_await way;
    CHECK(number == 7);
  }
}

TEST_CASE("a large result is never on the stack, and one that is over-aligned is aligned everywhere") {
  Runtime runtime({.workers = 2});
  runtime.block_on(pass_everywhere<Sample<std::size_t{96} << 10, 256>>());
  runtime.block_on(pass_everywhere<Sample<64, 64>>());
}

TEST_CASE("a coroutine's frame is aligned for its locals, whatever its size") {
  const auto keep = []<class T>(std::type_identity<T>) -> Task<int> {
    const T local(7);
    const Result<T> awaited = co_await timeout(1h, copy_of(local));
    co_await yield_now();
    co_return awaited->number;
  };
  std::vector<Task<int>> tasks;
  for (int i = 0; i < 8; ++i) {
    tasks.push_back(keep(std::type_identity<Sample<32, 32>>()));
    tasks.push_back(keep(std::type_identity<Sample<2048, 64>>()));
  }
  CHECK(block_on(join_all(std::move(tasks))) == std::vector<int>(16, 7));
}

/// A type that may not be put on the heap by itself.
struct NotForHeap {
  static void* operator new(std::size_t) = delete;  // NOLINT(misc-new-delete-overloads)
  std::array<char, 2 * detail::largest_unboxed> bytes;
};

TEST_CASE("a large result needs no operator new of its own") {
  CHECK(block_on(timeout(1h, fiber([] { return NotForHeap{{'x'}}; })))->bytes[0] == 'x');
}

TEST_CASE("a result of several megabytes passes through nested combinators on a worker") {
  using Huge = std::array<char, std::size_t{3} << 20>;
  const auto original = std::make_unique<Huge>();
  original->back() = 'x';
  const auto last_byte = [&]() -> Task<char> {
    auto nested = timeout(1h, race(spawn(shield(copy_of(*original))), copy_of(*original)));
    const Result<Huge> result = co_await nested;
    co_return result->back();
  };
  CHECK(Runtime({.workers = 1}).block_on(last_byte) == 'x');
}

}  // namespace
}  // namespace rouse::test
