// Scenarios for the ways to pass values between tasks, other than a plain `send` and `recv`.
#include <algorithm>
#include <numeric>

#include "settings.hpp"

namespace stress {
namespace {

using rouse::Task;

Task<> use_reservations(Tally& tally, Random random) {
  auto [sender, receiver] = rouse::channel<Tally::Token>(3 + random.below(8));
  const rouse::WeakSender<Tally::Token> weak = sender.downgrade();
  std::atomic<std::size_t> sent = 0;
  std::vector<Tally::Token> received;
  const auto produce = [&](int, Random own) -> Task<> {
    for (int i = 0; i < 50; ++i) {
      const std::optional<rouse::Sender<Tally::Token>> strong = weak.upgrade();
      if (!strong) co_return;
      auto permits = co_await rouse::timeout(own.patience(50us), strong->reserve_many(3));
      if (permits.error() == rouse::Errc::elapsed) continue;
      for (int left = own.below(4); left > 0; --left) {
        permits->send(tally.token()).value();
        sent.fetch_add(1, std::memory_order_relaxed);
        co_await random_pause(own);
      }
    }
  };
  const auto consume = [&](Random own) -> Task<> {
    for (rouse::Result<std::size_t> count = std::size_t{1}; count.value_or(1) > 0;)
      count = co_await rouse::timeout(own.patience(50us), receiver.recv_many(received, 1 + own.below(5)));
    require(!weak.upgrade(), "a weak sender cannot open a channel that has ended");
  };
  const auto drop_the_sender = [&](Random own) -> Task<> {
    co_await rouse::sleep(own.up_to(2ms));
    sender = {};
  };
  co_await together(several(4, random.fork(), produce), consume(random.fork()), drop_the_sender(random.fork()));
  require(received.size() == sent, "each message that has a permit arrives");
}

Task<> use_broadcasts(Tally&, Random random) {
  constexpr int count = 200;
  auto [news, first_listener] = rouse::broadcast<int>(1 + random.below(16));
  auto [total, first_watcher] = rouse::watch(0);
  const auto announce = [&](Random own) -> Task<> {
    for (int number = 0; number < count; ++number) {
      static_cast<void>(news.send(number));
      co_await random_pause(own);
    }
  };
  const auto listen = [&](int, Random own) -> Task<> {
    rouse::BroadcastReceiver<int> listener = first_listener;
    for (std::uint64_t next = 0; next < count;) {
      require(next + listener.len() <= count, "a listener has no more to receive than was sent");
      const rouse::Result<int> number = co_await rouse::timeout(own.patience(50us), listener.recv());
      if (number.error() == rouse::Errc::lagged) next += listener.missed();
      if (number) require(std::cmp_equal(*number, next++), "a message arrives in order, or counts as missed");
      if (own.one_in(8)) require(listener.resubscribe().len() <= count - next, "a new listener gets no old message");
    }
  };
  const auto add = [&](int, Random own) -> Task<> {
    for (int i = 0; i < count / 4; ++i) {
      total.send_modify([](int& value) { ++value; });
      co_await random_pause(own);
    }
  };
  const auto follow = [&](int, Random own) -> Task<> {
    rouse::WatchReceiver<int> watcher = first_watcher;
    for (int seen = 0; seen < count;) {
      const auto is_new = [seen](int value) { return value != seen; };
      const rouse::Result<int> value = co_await rouse::timeout(own.patience(50us), watcher.wait_for(is_new));
      if (value) require(*value > std::exchange(seen, *value), "no send_modify undoes another");
    }
  };
  co_await together(announce(random.fork()), several(3, random.fork(), listen), several(4, random.fork(), add),
                    several(2, random.fork(), follow));
}

Task<> use_permits(Tally&, Random random) {
  constexpr std::size_t limit = 5;
  rouse::Semaphore semaphore(limit);
  std::atomic<std::size_t> held = 0;
  rouse::RwLock<int> last_writer(-1);
  rouse::OnceCell<int> first;
  const auto hold_permits = [&](Random& own) -> Task<> {
    rouse::Semaphore::Permit permit = co_await semaphore.acquire(3);
    rouse::Semaphore::Permit part = permit.split(1).value();
    permit.split(1).value().release();
    require(held.fetch_add(2, std::memory_order_relaxed) + 2 <= limit, "a split makes no permit");
    co_await rouse::shield(random_pause(own));
    permit.merge(std::move(part));
    held.fetch_sub(2, std::memory_order_relaxed);
  };
  const auto work = [&](int index, Random own) -> Task<> {
    const bool has_set = own.one_in(2) && first.set(index);
    const int winner = co_await first.get_or_init([&]() -> Task<int> {
      co_await random_pause(own);
      co_return index;
    });
    require(winner == *first.get() && (!has_set || winner == index), "a OnceCell takes one value");
    try {
      for (int turn = 0;; ++turn) {
        if (index == 0 && turn == 30) semaphore.close();
        static_cast<void>(co_await rouse::timeout(own.patience(100us), hold_permits(own)));
        auto writing = co_await last_writer.write();
        *writing = index;
        const auto reading = writing.downgrade();
        co_await random_pause(own);
        require(*reading == index, "no writer gets in during a downgrade");
      }
    } catch (const std::system_error& error) {
      require(error.code() == rouse::Errc::closed && semaphore.is_closed(), "only closing fails an acquire");
    }
  };
  co_await several(2 + random.below(6), random.fork(), work);
  require(semaphore.available() == limit && last_writer.try_write(), "no permit is lost, and the lock is free");
}

Task<int> member_of_a_set(int number, Tally::Token, Random random) {
  co_await random_pause(random);
  if (number % 3 == 0) co_await rouse::sleep(1h);
  co_return number;
}

/// The members with the remainder 0 end only by being cancelled. Those with 1 are cancelled as they finish, and those
/// with 2 are left alone.
Task<> use_cancel_handles(Tally& tally, Random random) {
  constexpr int count = 90;
  rouse::TaskSet<int> set;
  std::vector<rouse::CancelHandle> handles(count);
  for (int i = 0; i < count; ++i) handles[i] = set.spawn_with_handle(member_of_a_set(i, tally.token(), random.fork()));
  const auto cancel = [&](int remainder, Random own) -> Task<> {
    for (int i = remainder; i < count; i += 3) {
      handles[i].cancel();
      co_await random_pause(own);
    }
  };
  std::vector<int> results(count);
  int cancelled = 0;
  const auto collect = [&](Random own) -> Task<> {
    while (!set.empty()) {
      try {
        const auto result = co_await rouse::timeout(own.patience(50us), set.next());
        if (result) ++results[**result];
      } catch (const rouse::Cancelled&) {
        ++cancelled;
      }
    }
  };
  co_await together(several(2, random.fork(), cancel), collect(random.fork()));
  // A shutdown cancels the other members too. It stops this task here, before the checks.
  co_await rouse::yield_now();
  require(std::ranges::count(results, 1) + cancelled == count, "a set reports each task once");
  for (int i = 2; i < count; i += 3) require(results[i] == 1, "a handle cancels only its own task");
  require(std::ranges::all_of(handles, &rouse::CancelHandle::is_finished), "a task that was reported has finished");
}

Task<> use_streams(Tally&, Random random) {
  namespace streams = rouse::streams;
  constexpr int each = 60;  // the numbers below this come from a range, and as many others from a channel
  const int width = 1 + random.below(8);
  const int wanted = random.one_in(2) ? 2 * each : 1 + random.below(each);
  std::vector<int> low(each);
  std::iota(low.begin(), low.end(), 0);
  auto [sender, receiver] = rouse::unbounded_channel<int>();
  const auto produce = [&](Random own) -> Task<> {
    for (int number = each; number < 2 * each; ++number) {
      sender.try_send(number).value();
      co_await random_pause(own);
    }
    sender = {};
  };
  const auto consume = [&](Random own) -> Task<> {
    int in_flight = 0;
    // The clean-up waits, so a chain that is left early has to drain its futures.
    const auto pass = [&](int number) -> Task<int> {
      require(++in_flight <= 2 * width, "a concurrent map keeps to its limit");
      co_await rouse::finally(random_pause(own), [&]() -> Task<> {
        co_await random_pause(own);
        --in_flight;
      });
      co_return number;
    };
    const std::size_t size = 1 + own.below(10);
    auto chain = streams::merge(streams::from(low) | streams::map_concurrent(width, pass),
                                receiver | streams::map_unordered(width, pass)) |
                 streams::filter([](int number) { return number != each; }) | streams::take(wanted) |
                 streams::batch(size, own.up_to(100us));
    std::vector<int> arrivals(std::size_t{2} * each);
    for (int next_low = 0;;) {
      const auto batch = co_await rouse::timeout(own.patience(100us), chain.next());
      if (!batch) continue;
      if (!*batch) break;
      require(!(*batch)->empty() && (*batch)->size() <= size, "a batch keeps to its size");
      for (const int number : **batch) {
        require(number >= each || number == next_low++, "map_concurrent keeps the order");
        ++arrivals[number];
      }
    }
    require(std::ranges::count(arrivals, 1) == std::min(wanted, 2 * each - 1), "a chain gives each item once");
    require(in_flight == 0, "a chain that has ended has drained its futures");
  };
  co_await together(produce(random.fork()), consume(random.fork()));
}

}  // namespace

void reservations(ScenarioArgs args) { run_in_each_setting(args, use_reservations); }
void broadcasts(ScenarioArgs args) { run_in_each_setting(args, use_broadcasts); }
void split_permits(ScenarioArgs args) { run_in_each_setting(args, use_permits); }
void cancel_handles(ScenarioArgs args) { run_in_each_setting(args, use_cancel_handles); }
void stream_chains(ScenarioArgs args) { run_in_each_setting(args, use_streams); }

}  // namespace stress
