// The structures under the semaphore and the broadcast channel, each against a plain model, on seeded random steps.
#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <random>
#include <vector>

#include <rouse/sync/broadcast.hpp>
#include <rouse/sync/semaphore.hpp>

#include "support/support.hpp"

namespace rouse::test {
namespace {

std::size_t depth_below(const detail::WeightedWaiter* node) {
  return node ? 1 + std::max(depth_below(node->older), depth_below(node->younger)) : 0;
}

TEST_CASE("the oldest waiter that fits is found for any mix of wants") {
  for (std::uint32_t seed = 1; seed <= 20; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    std::map<std::uint64_t, detail::WeightedWaiter> by_ticket;
    detail::WeightedWaitList list;
    for (std::uint64_t ticket = 0; ticket < 500 || !by_ticket.empty(); ++ticket) {
      if (ticket < 500 && (by_ticket.empty() || random() % 3 != 0)) {
        detail::Waiter& added = by_ticket[ticket];
        added.ticket = ticket;
        added.wants = 1 + random() % (std::size_t{2} * seed);
        list.add(added);
      } else {
        const auto removed = std::next(by_ticket.begin(), static_cast<std::ptrdiff_t>(random() % by_ticket.size()));
        list.remove(removed->second);
        by_ticket.erase(removed);
      }
      const std::size_t count = random() % (std::size_t{2} * seed);
      const auto fits = std::ranges::find_if(by_ticket, [&](const auto& entry) { return entry.second.wants <= count; });
      CHECK(list.oldest(count) == (fits == by_ticket.end() ? nullptr : &fits->second));
      CHECK(list.is_empty() == by_ticket.empty());
    }
  }
}

TEST_CASE(
    "the tree of weighted waiters stays shallow, so that a release does not walk past the waiters that it cannot "
    "serve") {
  for (const std::uint64_t stride : {1, 2, 89, 1024}) {
    std::deque<detail::WeightedWaiter> waiters(5000);
    detail::WeightedWaitList list;
    std::uint64_t ticket = 0;
    for (detail::WeightedWaiter& waiter : waiters) {
      waiter.ticket = ticket += stride;
      waiter.wants = 2;
      list.add(waiter);
    }
    std::size_t depth = 0;
    for (const detail::WeightedWaiter& waiter : waiters) depth = std::max(depth, depth_below(&waiter));
    CHECK(depth < 50);
    for (detail::WeightedWaiter& waiter : waiters) list.remove(waiter);
  }
}

TEST_CASE("a release wakes a small waiter behind large ones, and no other") {
  const ManualClock clock;
  Semaphore slots(100);
  auto most = slots.try_acquire(97);
  auto rest = slots.try_acquire(3);
  Poller large;
  Poller small;
  std::list<Semaphore::Acquire> waits;
  for (const std::size_t count : {50, 4, 100, 2, 2, 1}) {
    CHECK((count > 3 ? large : small).poll(waits.emplace_back(slots, count)).is_pending());
  }
  rest.reset();
  CHECK(large.wakes() == 0);
  CHECK(small.wakes() == 2);  // the first that wants 2, and the one that wants 1
}

/// A broadcast channel beside a model of what each of its receivers has yet to read.
template <class Message>
class BroadcastTrial {
 public:
  explicit BroadcastTrial(int capacity) : capacity_(capacity), sender_(broadcast<Message>(capacity).first) {}

  /// While the receivers stay, they fall behind by more and more messages.
  void step(std::mt19937& random, bool receivers_stay = false) {
    auto choice = random() % 8;
    if (receivers_stay && choice >= 3) choice = 7;
    if (choice < 3) return send();
    if (choice == 3 || readers_.empty()) return readers_.push_back({sender_.subscribe(), sent_});
    const auto reader = readers_.begin() + static_cast<std::ptrdiff_t>(random() % readers_.size());
    if (choice == 4 && random() % 2 == 0) return readers_.push_back(*reader);
    if (choice == 5 || readers_.size() > 4) return static_cast<void>(readers_.erase(reader));
    read(*reader);
  }

  void check_only_reachable_messages_live() const {
    int slowest = sent_;
    for (const Reader& reader : readers_) slowest = std::min(slowest, reader.next);
    CHECK(census_.alive() == std::min(sent_ - slowest, capacity_));
  }

 private:
  struct Reader {
    BroadcastReceiver<Message> receiver;
    int next;
  };

  void send() {
    const bool was_taken = sender_.send(Message(sent_++, census_)).has_value();
    CHECK(was_taken == !readers_.empty());
  }

  void read(Reader& reader) const {
    const Result<Message> message = reader.receiver.try_recv();
    if (const int oldest = sent_ - capacity_; reader.next < oldest) {
      CHECK(message.error() == Errc::lagged);
      CHECK(reader.receiver.missed() == oldest - std::exchange(reader.next, oldest));
    } else if (reader.next == sent_) {
      CHECK(message.error() == Errc::empty);
    } else {
      CHECK(message->number == reader.next++);
    }
  }

  Census census_;
  const int capacity_;
  BroadcastSender<Message> sender_;
  std::vector<Reader> readers_;
  int sent_ = 0;
};

struct CountedMessage {
  CountedMessage(int own_number, Census& census) : number(own_number), token(census.token()) {}
  int number;
  std::shared_ptr<Census> token;
};

template <std::size_t size>
struct PlainMessage {
  PlainMessage(int own_number, Census&) : number(own_number) {}
  int number;
  std::array<char, size - sizeof(int)> padding{};
};

TEST_CASE_TEMPLATE("a broadcast of plain data delivers in order, across blocks of any size", Message, PlainMessage<8>,
                   PlainMessage<400>) {
  for (const int capacity : {1, 2, 3, 63, 64, 65, 1000}) {
    CAPTURE(capacity);
    std::mt19937 random(capacity);
    BroadcastTrial<Message> trial(capacity);
    for (int step = 0; step < 3000; ++step) trial.step(random, step % 1000 < 500);
  }
}

TEST_CASE("a broadcast keeps exactly the messages that some receiver can still read") {
  for (std::uint32_t seed = 1; seed <= 20; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    BroadcastTrial<CountedMessage> trial(4);
    for (int step = 0; step < 500; ++step) {
      trial.step(random);
      trial.check_only_reachable_messages_live();
    }
  }
}

}  // namespace
}  // namespace rouse::test
