// What other threads read of a core that does not wait for them: its current poll, and its trace.
#include <cstdint>

#include "model.hpp"
#include "probe/current_poll.hpp"
#include "probe/trace_ring.hpp"

namespace rouse::model {
namespace {

class PollingCore final : public Model {
 public:
  void thread(unsigned index) override {
    for (std::uint32_t poll = 1; index == 0 && poll <= 3; ++poll) {
      current_.begin_unregistered(nullptr, poll, {});
      current_.end();
    }
    for (int read = 0; index == 1 && read < 2; ++read) {
      const auto seen = current_.read();
      check(!seen || seen->serial == seen->number, "a poll is not mixed up with another");
    }
  }

 private:
  detail::CurrentPoll current_;
};

class TracedCore final : public Model {
 public:
  void thread(unsigned index) override {
    for (std::uint64_t number = 0; index == 0 && number < 7; ++number) ring_.push({number, number});
    if (index != 1) return;
    detail::spin(1);
    const std::uint64_t last = ring_.count();
    const auto records = ring_.read(0, last);
    for (std::uint64_t number = last - records.size(); const auto& record : records) {
      check(record[0] == number && record[1] == number, "the records are whole, and the latest");
      ++number;
    }
  }

  void verify() override { check(ring_.read(0, ring_.count()).size() == 3, "at rest it keeps what it promises"); }

 private:
  detail::TraceRing<2> ring_{3};
};

}  // namespace
}  // namespace rouse::model

int main() {
  using namespace rouse::model;
  return holds<PollingCore>("current poll", 50'000) && holds<TracedCore>("trace ring", 50'000) ? 0 : 1;
}
