// A `TaskSet`'s `try_next`, and the handles that cancel its members.
#include <optional>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include <rouse/rouse.hpp>

#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

Task<int> member(Gate gate, int number, Census::Token = {}) {
  co_await gate;
  if (number < 0) throw std::runtime_error("negative");
  co_return number;
}

TEST_CASE("try_next gives what has finished, and leaves a waiting next() its wake") {
  LocalRuntime local;
  TaskSet<int> set(local.spawner());
  CHECK(!set.try_next());
  const Gate first;
  const Gate second;
  set.spawn(member(first, 1));
  set.spawn(member(second, -1));
  local.run_ready(1h);
  Poller poller;
  auto next = set.next();
  CHECK(poller.poll(next).is_pending());
  CHECK(!set.try_next());
  CHECK(set.size() == 2);

  first.open();
  second.open();
  local.run_ready(1h);
  CHECK(poller.wakes() == 1);
  CHECK(set.try_next() == 1);
  CHECK_THROWS_WITH(set.try_next(), "negative");
  CHECK(set.empty());
  CHECK(!set.try_next());
  CHECK(!poller.poll(next).take());
}

TEST_CASE("a handle cancels its own member, from any thread, and a dropped handle cancels nothing") {
  on_each_runtime([](Runtime& runtime) {
    for (const bool waits : {false, true}) {
      Census frames;
      TaskSet<int> set(runtime.spawner());
      const Gate never;
      const Gate later;
      const CancelHandle handle = set.spawn_with_handle(member(never, 1, frames.token()));
      set.spawn_with_handle(member(later, 2));
      if (waits) never.block_until_polled();
      CHECK(!handle.is_finished());
      const std::jthread other([handle] { handle.cancel(); });
      CHECK_THROWS_AS(block_on(set.next()), Cancelled);
      CHECK(handle.is_finished());
      CHECK(frames.alive() == 0);
      later.open();
      CHECK(block_on(set.next()) == 2);
    }
  });
}

TEST_CASE("a handle keeps no frame and no result, and outlives the member, the set and the runtime") {
  Census census;
  std::vector<CancelHandle> handles;
  {
    LocalRuntime local;
    {
      TaskSet<Census::Token> set(local.spawner());
      const auto give = [](Census::Token token) -> Task<Census::Token> { co_return token; };
      for (int i = 0; i < 2; ++i) handles.push_back(set.spawn_with_handle(give(census.token())));
      local.run_ready(1h);
      handles[0].cancel();
      CHECK(set.try_next().has_value());
      CHECK(census.alive() == 1);
    }
    CHECK(census.alive() == 0);
    handles.push_back(TaskSet<int>(local.spawner()).spawn_with_handle(member(Gate(), 1, census.token())));
  }
  CHECK(census.alive() == 0);
  for (const CancelHandle& handle : handles) {
    handle.cancel();
    CHECK(handle.is_finished());
  }
  CHECK(!CancelHandle());
  CHECK_MISUSE(CancelHandle().cancel(), "is empty");
}

Task<int> cancel_itself(OneshotReceiver<CancelHandle> own_handle) {
  const CancelHandle handle = (co_await own_handle).value();
  handle.cancel();
  co_await sleep(1h);
  co_return 0;
}

Task<> cancel_one_member(Census& frames) {
  TaskSet<int> set;
  auto own_handle = oneshot<CancelHandle>();
  own_handle.first.send(set.spawn_with_handle(cancel_itself(std::move(own_handle.second)))).value();
  const Gate gate;
  const CancelHandle racing = set.spawn_with_handle(member(gate, 1, frames.token()));
  gate.open();
  co_await yield_now();
  racing.cancel();
  int finished = 0;
  int cancelled = 0;
  while (!set.empty()) {
    try {
      std::optional<int> result = set.try_next();
      if (!result) result = co_await set.next();
      finished += result.value();
    } catch (const Cancelled&) {
      ++cancelled;
    }
  }
  CHECK(cancelled >= 1);
  CHECK(finished + cancelled == 2);
}

TEST_CASE("a set reports each member once, whenever the member or the set's owner is cancelled") {
  Census frames;
  const Explored explored =
      explore([&] { return cancel_one_member(frames); }, {.seeds = 30, .cancel_at_each_wait = true});
  CHECK(explored.runs > explored.seeds);
  CHECK(frames.alive() == 0);
}

}  // namespace
}  // namespace rouse::test
