// The rules by which a core divides its time, with the times made up by the test.
#include <array>
#include <memory>
#include <vector>

#include "scheduler/clock_pacer.hpp"
#include "scheduler/local_queue.hpp"
#include "scheduler/run_queues.hpp"
#include "support/support.hpp"
#include "task/group_table.hpp"

namespace rouse::test {
namespace {

using detail::LocalTaskQueue;
using detail::RunQueues;
using std::chrono::nanoseconds;

/// The queues never look at a task.
detail::TaskHeader* some_task() {
  static int place = 0;
  return reinterpret_cast<detail::TaskHeader*>(&place);
}

/// Runs one task that goes back to the queue that it came from, and returns that queue.
LocalTaskQueue* run_one(RunQueues& queues, nanoseconds first_poll, nanoseconds later_poll,
                        const LocalTaskQueue& first) {
  LocalTaskQueue* queue = queues.next_turn().queue;
  queue->push(queue->pop());
  queues.charge(queue, queue == &first ? first_poll : later_poll);
  return queue;
}

TEST_CASE("a queue that goes first shares the time equally once its head start is over, whatever the polls' length") {
  for (const nanoseconds later_poll : {1us, 50us, 5000us}) {
    for (const auto& [first, later] :
         {std::pair(&RunQueues::events, &RunQueues::ready), std::pair(&RunQueues::events, &RunQueues::yielded),
          std::pair(&RunQueues::ready, &RunQueues::yielded)}) {
      RunQueues queues(0);
      (queues.*first).push(some_task());
      (queues.*later).push(some_task());
      nanoseconds in_first{};
      nanoseconds in_later{};
      while (in_first + in_later < 100ms) {
        const bool was_first = run_one(queues, 1us, later_poll, queues.*first) == &(queues.*first);
        if (in_first < detail::head_start) REQUIRE(was_first);
        was_first ? in_first += 1us : in_later += later_poll;
      }
      CHECK(in_first > 45ms);
      CHECK(in_later > 45ms);
    }
  }
}

TEST_CASE("a long poll of an event keeps the next event waiting only briefly") {
  RunQueues queues(0);
  queues.events.push(some_task());
  queues.ready.push(some_task());
  REQUIRE(run_one(queues, 1s, 1us, queues.events) == &queues.events);
  nanoseconds waited{};
  while (run_one(queues, 1s, 1us, queues.events) != &queues.events) waited += 1us;
  CHECK(waited > 0ns);
  CHECK(waited <= detail::longest_pause + 1us);
}

TEST_CASE("a local queue keeps its order while it grows and shrinks") {
  detail::LocalQueue<int*> queue;
  std::vector<int> items(std::size_t{8} * detail::kept_queue_capacity);
  std::size_t taken = 0;
  for (int& item : items) {
    REQUIRE(queue.push(&item));
    if ((&item - items.data()) % 7 == 0) REQUIRE(queue.pop() == &items[taken++]);
  }
  while (int* item = queue.pop()) {
    REQUIRE(item == &items[taken++]);
    queue.shrink();
  }
  CHECK(taken == items.size());
}

TEST_CASE("a core reads the clock seldom between quick polls, and after each poll while some are slow") {
  detail::ClockPacer pacer;
  const auto run_quick_polls = [&](unsigned count) {
    for (unsigned done = 0; done < count;) {
      done += pacer.polls();
      pacer.note_reading(pacer.polls() * 20ns);
    }
  };
  run_quick_polls(2000);
  CHECK(pacer.polls() == detail::most_polls_between_readings);
  for (int round = 0; round < 10; ++round) {
    pacer.note_reading(1ms);
    CHECK(pacer.polls() == 1);
    run_quick_polls(100);
    CHECK(pacer.polls() == 1);
  }
  run_quick_polls(10'000);
  CHECK(pacer.polls() == detail::most_polls_between_readings);
}

/// Two groups on one imaginary core.
struct TwoGroups {
  /// Runs whichever of the groups are busy, and returns the time that the default group got.
  nanoseconds run(nanoseconds length, std::array<bool, 2> is_busy,
                  std::array<nanoseconds, 2> poll = {200us, 200us}) const {
    std::array<nanoseconds, 2> got{};
    while (got[0] + got[1] < length) {
      const bool second_is_behind = table->virtual_time(1, {}) < table->virtual_time(0, {});
      const detail::GroupIndex group = !is_busy[0] || (is_busy[1] && second_is_behind) ? 1 : 0;
      table->charge(group, poll.at(group), table->virtual_time(group, {}));
      got.at(group) += poll.at(group);
    }
    return got[0];
  }

  std::shared_ptr<detail::GroupTable> table = std::make_shared<detail::GroupTable>();
  Group batch = table->add({.shares = 100}, [](const detail::GroupState&) {});
};

TEST_CASE("groups get time in proportion to their shares, whatever the length of their polls") {
  for (const auto& polls : {std::array<nanoseconds, 2>{200us, 10ms}, std::array<nanoseconds, 2>{10ms, 200us}}) {
    const TwoGroups groups;
    CHECK(groups.run(11s, {true, true}, polls) / 100ms == doctest::Approx(100).epsilon(0.02));
  }
}

TEST_CASE("a group banks no credit while it is idle, and no debt while it is alone") {
  const TwoGroups groups;
  groups.run(10s, {true, false});
  CHECK(groups.run(110ms, {true, true}) / 1ms == doctest::Approx(100).epsilon(0.03));
  groups.run(10s, {false, true});
  CHECK(groups.run(110ms, {true, true}) / 1ms == doctest::Approx(100).epsilon(0.03));
}

TEST_CASE("new shares take effect at once, even for a group that has run far in advance") {
  const TwoGroups groups;
  groups.batch.set_shares(1);
  groups.run(100ms, {true, true}, {200us, 10ms});
  groups.batch.set_shares(1000);
  CHECK(groups.run(1s, {true, true}) / 10ms == doctest::Approx(50).epsilon(0.05));
}

}  // namespace
}  // namespace rouse::test
