// The tools for bytes, with each allocation failing in turn.
#include <string>

#include "failures/faults.hpp"
#include "support/loopback.hpp"

namespace rouse::test {
namespace {

TEST_CASE("faults in duplex, copy_bidirectional, take and read_to_end") {
  const std::string text = numbered_text(2000);
  const auto exchange = [&](DuplexStream& end) -> Task<bool> {
    std::string first(1, ' ');
    (co_await end.write("!")).value();
    (co_await end.read_exact(first)).value();
    auto body = take(end, text.size());
    const auto [written, received] = co_await join(end.write_all(text), rouse::read_to_end(body, text.size()));
    end.shutdown_write().value();
    const std::size_t extra = *co_await end.read(first);
    co_return written && *received == text&& extra == 0;
  };
  check_under_faults([&](Witness&) -> Task<bool> {
    auto left = duplex(1000);
    auto right = duplex(1000);
    const auto [left_agrees, right_agrees, copied] =
        co_await join(exchange(left.first), exchange(right.first), copy_bidirectional(left.second, right.second));
    co_return left_agrees&& right_agrees && copied->a_to_b == text.size() + 1;
  });
}

TEST_CASE("faults in shutdown_and_linger") {
  check_under_faults([](Witness&) -> Task<bool> {
    auto ends = duplex(10);
    const auto [near, far] = co_await join(shutdown_and_linger(ends.first, 1h), shutdown_and_linger(ends.second, 1h));
    co_return near.has_value() && far.has_value();
  });
}

TEST_CASE("a duplex write that fails for want of memory has written nothing") {
  const std::string text = numbered_text(3000);
  for_each_fault([&](FaultPlan plan) {
    const auto ends = duplex(text.size());
    std::size_t written = 0;
    const bool met_fault = call_with_faults(plan, [&] {
      written = *block_on(ends.first.write(text));
      return written == text.size();
    });
    ends.first.close();
    std::string received = text;
    CHECK(*block_on(ends.second.read(received)) == written);
    return met_fault;
  });
}

}  // namespace
}  // namespace rouse::test
