// The adapters of streams, with each allocation and thread start failing in turn.
#include <numeric>
#include <ranges>
#include <vector>

#include "failures/faults.hpp"

namespace rouse::test {
namespace {

TEST_CASE("faults in a chain of stream adapters") {
  check_under_faults([](Witness& witness) -> Task<bool> {
    const auto job = [&](int number) { return number < 4 ? witness.job(number) : witness.endless_job(); };
    int sum = 0;
    const auto add = [&](const std::vector<int>& batch) { sum = std::accumulate(batch.begin(), batch.end(), sum); };
    auto chain = streams::merge(streams::from(std::views::iota(0, 2)), streams::from(std::views::iota(2, 5))) |
                 streams::map_concurrent(3, job) | streams::take(4) | streams::batch(2, 1h);
    co_await streams::for_each(std::move(chain), add);
    co_return sum == 6;
  });
}

}  // namespace
}  // namespace rouse::test
