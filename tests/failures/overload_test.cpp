// The overload tools, with each allocation and thread start failing in turn.
#include "failures/faults.hpp"

namespace rouse::test {
namespace {

TEST_CASE("faults in a rate limiter, retries and a pool of connections") {
  check_under_faults([](Witness& witness) -> Task<bool> {
    RateLimiter limiter({.rate = 10'000});
    RetryBudget budget;
    const ConnectionPool<Census::Token> pool(
        {.limit = 1}, [&]() -> Task<Result<Census::Token>> { co_return witness.borrowed.token(); },
        [](Census::Token&) -> Task<bool> { co_return true; });
    int attempts = 0;
    const auto request = [&](Census::Token&) -> Task<Result<int>> {
      co_await limiter.acquire();
      const int number = co_await witness.job(7);
      if (++attempts == 1) co_return Errc::full;
      co_return number;
    };
    const auto call = [&] {
      return retry({.initial_delay = 1us, .budget = &budget}, [&] { return pool.with(request); });
    };
    const auto outcome = co_await select(join(call(), call()), pool.reap());
    const auto& [first, second] = std::get<0>(outcome);
    co_return *first == 7 && *second == 7 && pool.idle() == 1;
  });
}

}  // namespace
}  // namespace rouse::test
