#include <array>
#include <numeric>
#include <thread>

#include "scenario.hpp"
#include "transfer.hpp"

namespace stress {
namespace {

using rouse::Task;

constexpr int producers = 4;
constexpr int messages_each = 300;

struct Message {
  int producer;
  int number;
  Tally::Token token;
};

using Arrivals = std::array<std::array<int, messages_each>, producers>;

Task<> produce(rouse::Sender<Message> sender, int producer, Tally& tally, Random random) {
  for (int number = 0; number < messages_each;) {
    auto send = sender.send(Message{producer, number, tally.token()});
    const rouse::Result<void> sent =
        co_await rouse::timeout(random.one_in(4) ? random.up_to(50us) : 1h, std::move(send));
    if (sent) ++number;
    co_await random_pause(random);
  }
}

Task<> consume(rouse::Receiver<Message> receiver, Arrivals& arrivals, Random random) {
  for (std::array<int, producers> next{};;) {
    const auto received = co_await rouse::timeout(random.one_in(4) ? random.up_to(50us) : 1h, receiver.recv());
    if (!received) continue;
    if (!*received) co_return;
    const Message& message = **received;
    require(message.number >= std::exchange(next[message.producer], message.number + 1), "messages arrive in order");
    ++arrivals[message.producer][message.number];
  }
}

constexpr int permit_count = 5;

struct Guarded {
  rouse::Mutex<int> counter{0};
  rouse::RwLock<std::array<int, 2>> twins{std::array<int, 2>{}};
  rouse::Semaphore permits{permit_count};
  std::atomic<int> increments = 0;
  std::atomic<int> permits_held = 0;
};

Task<> use_a_lock(Guarded& guarded, Random random) {
  const int choice = random.below(4);
  if (choice == 0) {
    const auto counter = co_await guarded.counter.lock();
    const int before = *counter;
    co_await random_pause(random);
    *counter = before + 1;
    guarded.increments.fetch_add(1, std::memory_order_relaxed);
  } else if (choice == 1) {
    const auto twins = co_await guarded.twins.write();
    ++twins->front();
    co_await rouse::shield(random_pause(random));
    ++twins->back();
  } else if (choice == 2) {
    const auto twins = co_await guarded.twins.read();
    require(twins->front() == twins->back(), "a reader sees no half-done write");
  } else {
    const int count = 1 + random.below(permit_count);
    const auto permit = co_await guarded.permits.acquire(count);
    require(guarded.permits_held.fetch_add(count, std::memory_order_relaxed) + count <= permit_count,
            "no permit is held twice");
    co_await rouse::shield(random_pause(random));
    guarded.permits_held.fetch_sub(count, std::memory_order_relaxed);
  }
}

/// In each round, every waiter takes one item. So no waiter can make up for a wake that another has lost.
struct Rounds {
  static constexpr int count = 50;

  bool try_take() {
    int left = items.load(std::memory_order_relaxed);
    while (left > 0 && !items.compare_exchange_weak(left, left - 1, std::memory_order_relaxed)) {
    }
    return left > 0;
  }
  auto end_of(int round) {
    return round_ended.wait_until([this, round] { return taken.load(std::memory_order_relaxed) >= round * waiters; });
  }

  int waiters;
  // These counts are relaxed and pair with nothing, so that only the `Notify` orders a change before the next test.
  std::atomic<int> items = 0;
  std::atomic<int> taken = 0;
  rouse::Notify item_added = {};
  rouse::Notify round_ended = {};
};

Task<> take_an_item(Rounds& rounds, Random random) {
  struct Refusal {};
  bool has_item = false;
  const auto try_take = [&] {
    require(!has_item, "a predicate is not called after it was true");
    if (random.one_in(16)) throw Refusal();
    return has_item = rounds.try_take();
  };
  while (!has_item) {
    try {
      const rouse::Duration patience = random.one_in(4) ? random.up_to(50us) : 1h;
      const rouse::Result<void> waited = co_await rouse::timeout(patience, rounds.item_added.wait_until(try_take));
      require(waited.has_value() == has_item, "wait_until ends if and only if its predicate was true");
    } catch (const Refusal&) {
      require(!has_item, "a predicate that throws has taken nothing");
    }
    co_await random_pause(random);
  }
}

Task<> take_in_each_round(Rounds& rounds, Random random) {
  for (int round = 1; round <= Rounds::count; ++round) {
    co_await take_an_item(rounds, random.fork());
    if (rounds.taken.fetch_add(1, std::memory_order_relaxed) + 1 == round * rounds.waiters)
      rounds.round_ended.notify_all();
    co_await rounds.end_of(round);
  }
}

Task<> echo(const rouse::TcpListener& listener) {
  rouse::TcpStream peer = *co_await listener.accept();
  peer.set_no_delay().value();
  (co_await rouse::copy(peer, peer)).value();
}

Task<> send_and_shut_down(const rouse::ByteStream& stream, std::string_view text, Random random) {
  co_await send_in_pieces(stream, text, random);
  stream.shutdown_write().value();
}

}  // namespace

void channels(ScenarioArgs args) {
  Arrivals arrivals{};
  auto [sender, receiver] =
      args.random.one_in(4) ? rouse::unbounded_channel<Message>() : rouse::channel<Message>(1 + args.random.below(8));
  std::vector<rouse::JoinHandle<>> tasks;
  for (int left = 1 + args.random.below(3); left > 0; --left) {
    tasks.push_back(args.runtime.spawn(consume(receiver, arrivals, args.random.fork())));
  }
  for (int producer = 1; producer < producers; ++producer) {
    tasks.push_back(args.runtime.spawn(produce(sender, producer, args.tally, args.random.fork())));
  }
  rouse::block_on(produce(std::move(sender), 0, args.tally, args.random.fork()));
  rouse::block_on(rouse::join_all(std::move(tasks)));
  for (const int count : arrivals | std::views::join) require(count == 1, "each message arrives once");
}

void locks(ScenarioArgs args) {
  Guarded guarded;
  run_tasks(args, 2 + args.random.below(20), [&](int, Random random) -> Task<> {
    for (int i = 0; i < 50; ++i) {
      const rouse::Duration patience = random.one_in(3) ? random.up_to(100us) : 1h;
      static_cast<void>(co_await rouse::timeout(patience, use_a_lock(guarded, random.fork())));
    }
  });
  const auto counter = guarded.counter.try_lock();
  require(counter && **counter == guarded.increments, "a mutex excludes, and is free in the end");
  require(guarded.permits.try_acquire(permit_count).has_value(), "no permit is lost");
}

void conditions(ScenarioArgs args) {
  Rounds rounds{1 + args.random.below(8)};
  const std::jthread producer([&rounds, random = args.random.fork()]() mutable {
    for (int round = 1; round <= Rounds::count; ++round) {
      for (int i = 0; i < rounds.waiters; ++i) {
        if (random.one_in(2)) spin_for(random.up_to(20us));
        rounds.items.fetch_add(1, std::memory_order_relaxed);
        rounds.item_added.notify_one();
      }
      rouse::block_on(rounds.end_of(round));
    }
  });
  run_tasks(args, rounds.waiters, [&](int, Random random) { return take_in_each_round(rounds, random); });
  require(rounds.items == 0, "each item is taken once");
}

void sockets(ScenarioArgs args) {
  const rouse::TcpListener listener = *rouse::TcpListener::bind("127.0.0.1:0");
  run_tasks(args, 1 + args.random.below(4), [&](int, Random random) -> Task<> {
    const std::string text = random.text(200'000);
    auto server = rouse::spawn(echo(listener));
    const rouse::TcpStream stream = *co_await rouse::TcpStream::connect(listener.local_address());
    stream.set_no_delay().value();
    auto sender = rouse::spawn(send_and_shut_down(stream, text, random.fork()));
    co_await expect_text<rouse::ByteStream>(stream, text, random.fork());
    co_await expect_end(stream);
    co_await rouse::join(std::move(sender), std::move(server));
  });
}

}  // namespace stress
