#include <array>
#include <numeric>
#include <thread>

#include "scenario.hpp"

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

Task<> echo(const rouse::TcpListener& listener) {
  rouse::TcpStream peer = *co_await listener.accept();
  peer.set_no_delay().value();
  (co_await rouse::copy(peer, peer)).value();
}

Task<> send_in_pieces(const rouse::TcpStream& stream, std::string_view text, Random random) {
  while (!text.empty()) {
    text.remove_prefix(*co_await stream.write(text.substr(0, 1 + random.below(5000))));
    co_await random_pause(random);
  }
  stream.shutdown_write().value();
}

Task<> expect_back(const rouse::TcpStream& stream, std::string_view text, Random random) {
  for (std::array<char, 3000> buffer{};;) {
    const auto count = co_await rouse::timeout(random.one_in(2) ? random.up_to(100us) : 1h, stream.read(buffer));
    if (count.error() == rouse::Errc::elapsed) continue;
    if (*count == 0) co_return require(text.empty(), "every byte comes back");
    require(text.starts_with(std::string_view(buffer.data(), *count)), "bytes come back in order");
    text.remove_prefix(*count);
  }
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

void sockets(ScenarioArgs args) {
  const rouse::TcpListener listener = *rouse::TcpListener::bind("127.0.0.1:0");
  run_tasks(args, 1 + args.random.below(4), [&](int, Random random) -> Task<> {
    std::string text(random.below(200'000), ' ');
    for (char& byte : text) byte = static_cast<char>(random.below(128));
    auto server = rouse::spawn(echo(listener));
    const rouse::TcpStream stream = *co_await rouse::TcpStream::connect(listener.local_address());
    stream.set_no_delay().value();
    auto sender = rouse::spawn(send_in_pieces(stream, text, random.fork()));
    co_await expect_back(stream, text, random.fork());
    co_await rouse::join(std::move(sender), std::move(server));
  });
}

}  // namespace stress
