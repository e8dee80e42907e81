#include <memory>

#include <rouse/flow/generator.hpp>
#include <rouse/streams/adapters.hpp>
#include <rouse/streams/for_each.hpp>

namespace streams = rouse::streams;

rouse::Task<> chains(rouse::Generator<int> numbers, std::shared_ptr<int> owned) {
  const auto ignore = [](int) {};
#ifdef CLOSURE_IN_STREAM_ADAPTER  // error before g++ 13: destroys a temporary closure twice
  co_await streams::for_each(numbers | streams::map([owned](int) { return *owned; }) | streams::take(1), ignore);
#endif
#ifdef CLOSURE_IN_JOINED_ADAPTERS  // error before g++ 13: destroys a temporary closure twice
  co_await streams::for_each(numbers | (streams::take(1) | streams::map([owned](int) { return *owned; })), ignore);
#endif
#ifdef CONCURRENT_MAP_WITHOUT_FUTURE  // error: map for a function that does not wait
  auto results = numbers | streams::map_concurrent(2, [](int number) { return number; });
#endif
  auto loop = streams::for_each(numbers | streams::map([owned](int) { return *owned; }), ignore);
  co_await loop;
  const auto named = streams::map([owned](int) { return *owned; });
  co_await streams::for_each(numbers | named, ignore);
  co_await streams::for_each(numbers | (streams::take(1) | named), ignore);
}
