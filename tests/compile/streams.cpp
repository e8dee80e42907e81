#include <memory>

#include <rouse/core/move_named.hpp>
#include <rouse/flow/generator.hpp>
#include <rouse/flow/shield.hpp>
#include <rouse/streams/adapters.hpp>
#include <rouse/streams/for_each.hpp>

// Each expectation must stay on the line that it is about.
// clang-format off

namespace streams = rouse::streams;

rouse::Task<> chains(rouse::Generator<int> numbers, std::shared_ptr<int> owned) {
  const auto ignore = [](int) {};
  co_await streams::for_each(numbers | streams::map([owned](int) { return *owned; }) | streams::take(1), ignore);  // expect before g++ 13: closure twice
  co_await rouse::shield(streams::for_each(numbers | (streams::take(1) | streams::map([owned](int) { return *owned; })), ignore));  // expect before g++ 13: closure twice
  auto results = numbers | streams::map_concurrent(2, [](int number) { return number; });  // expect first: map for a function that does not wait
  auto loop = streams::for_each(numbers | streams::map([owned](int) { return *owned; }), ignore);
  co_await loop;
  const auto named = streams::map([owned](int) { return *owned; });
  co_await streams::for_each(numbers | named, ignore);
  co_await streams::for_each(numbers | (streams::take(1) | named), ignore);
  auto chain = numbers | streams::map([owned](int) { return *owned; });
  co_await streams::for_each(rouse::move_named(chain), ignore);
}
