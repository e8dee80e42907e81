// A fan-out with hedged requests and a deadline.
//
// A search asks every shard at once. Each shard has two replicas, and the backup is asked only if the primary is slow.
// Nothing here passes a token or checks a flag: a request that is no longer wanted is simply not polled again.
#include <chrono>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include <rouse/rouse.hpp>

#include "expect.hpp"

namespace {

using namespace std::chrono_literals;

constexpr auto hedge_after = 10ms;
constexpr auto stuck = 1h;

/// A simulated server. Its counters need no lock, because the whole search is one task.
struct Replica {
  std::string name;
  std::chrono::milliseconds latency;
  int requests = 0;
  int connections = 0;
};

struct Shard {
  Replica primary;
  Replica backup;
};

rouse::Task<std::string> request(Replica& replica) {
  ++replica.requests;
  ++replica.connections;
  // Hanging up takes time, so a destructor cannot do it. `finally` awaits `hang_up` even if the request is cancelled.
  const auto hang_up = [&]() -> rouse::Task<> {
    co_await rouse::sleep(1ms);
    --replica.connections;
  };
  co_await rouse::finally(rouse::sleep(replica.latency), hang_up);
  co_return replica.name;
}

rouse::Task<std::string> hedge(Replica& backup) {
  co_await rouse::sleep(hedge_after);
  co_return co_await request(backup);
}

/// The first answer wins, and `race` cancels the other request before it returns.
rouse::Task<std::string> ask(Shard& shard) {
  co_return co_await rouse::race_biased(request(shard.primary), hedge(shard.backup));
}

/// Returns one line for each shard. A shard that misses the deadline gets "(no answer)", and the others still count.
rouse::Task<std::vector<std::string>> search(std::vector<Shard>& shards, rouse::Clock::time_point deadline) {
  const auto answer = [&](Shard& shard) -> rouse::Task<std::string> {
    const rouse::Result<std::string> reply = co_await rouse::timeout_at(deadline, ask(shard));
    co_return reply ? *reply : "(no answer)";
  };
  std::vector<rouse::Task<std::string>> answers;
  answers.reserve(shards.size());
  for (Shard& shard : shards) answers.push_back(answer(shard));
  co_return co_await rouse::join_all(std::move(answers));
}

void check_hung_up(const std::vector<Shard>& shards) {
  int connections = 0;
  for (const Shard& shard : shards) connections += shard.primary.connections + shard.backup.connections;
  expect(connections == 0, "every request has hung up, cancelled or not");
}

}  // namespace

int main() {
  using Lines = std::vector<std::string>;
  rouse::Runtime runtime;

  std::cout << "One shard's primary is stuck\n";
  std::vector<Shard> shards{{{"a1", 0ms}, {"a2", stuck}}, {{"b1", stuck}, {"b2", 2ms}}};
  Lines lines = runtime.block_on(search(shards, rouse::Clock::now() + 10min));
  expect(lines == Lines{"a1", "b2"}, "its backup answers instead");
  expect(shards[1].primary.requests == 1 && shards[1].backup.requests == 1, "each of its replicas was asked once");
  check_hung_up(shards);

  std::cout << "Both replicas of that shard are stuck\n";
  shards[1].backup.latency = stuck;
  lines = runtime.block_on(search(shards, rouse::Clock::now() + 50ms));
  expect(lines == Lines{"a1", "(no answer)"}, "the search ends at its deadline, with a partial result");
  check_hung_up(shards);
}
