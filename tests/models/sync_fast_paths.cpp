// The primitives that do part of their work without their lock: the oneshot, the broadcast, the watch and the read
// lock.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>

#include <rouse/sync/broadcast.hpp>
#include <rouse/sync/oneshot.hpp>
#include <rouse/sync/rw_lock.hpp>
#include <rouse/sync/watch.hpp>

#include "futures.hpp"
#include "permit_queue.hpp"

// NOLINTBEGIN(bugprone-suspicious-include): built here with the model's atomics, and as one unit to save time
#include "sync/broadcast_ring.cpp"
#include "sync/oneshot_state.cpp"
#include "sync/rw_lock_state.cpp"
// NOLINTEND(bugprone-suspicious-include)

/// A thread may be on another CPU at each call.
unsigned rouse::detail::current_cpu() noexcept { return model::choose(possible_cpus()); }

namespace rouse::model {
namespace {

using detail::Plain;

/// Either end may go at any moment. Relacy reports a value or a state that is leaked, or used after it is freed.
class OneshotEnds final : public Model {
 public:
  OneshotEnds() { std::tie(sender_, receiver_) = oneshot<Message>(); }

 private:
  using Message = std::unique_ptr<Plain<unsigned>>;

  void thread(unsigned index) override {
    if (index == 0) send(std::move(sender_));
    if (index != 1) return;
    receive(receiver_);
    receiver_has_left_ = true;
    receiver_ = {};
  }

  void verify() override {
    check(was_sent_ || !was_received_, "only a value that was sent arrives");
    check(!was_sent_ || !has_seen_closed_, "a value that was sent is not lost");
  }

  void send(OneshotSender<Message> sender) {
    dawdle();
    if (choose(4) == 0) return;
    auto closed = choose(4) == 0 ? std::optional(sender.closed()) : std::nullopt;
    if (closed) static_cast<void>(Sleeper().poll(*closed));
    auto message = std::make_unique<Plain<unsigned>>(7);
    was_sent_ = sender.send(std::move(message)).has_value();
    // NOLINTNEXTLINE(bugprone-use-after-move): that is what the check is about
    check(was_sent_ || message != nullptr, "a refused value stays with the caller");
    check(was_sent_ || receiver_has_left_, "a sender that is refused sees what came before the receiver went");
    if (closed) run(*closed);
  }

  void receive(OneshotReceiver<Message>& receiver) {
    dawdle();
    const unsigned way = choose(5);
    if (way == 0) return;
    std::optional<Result<Message>> result;
    if (way == 1) result = receiver.try_recv();
    if (way == 2) result = run(receiver.recv(), maybe());
    if (way > 2) result = run(receiver, maybe());
    was_received_ = result && result->has_value();
    has_seen_closed_ = result && result->error() == Errc::closed;
    if (was_received_) check(***result == 7, "the receiver sees what came before the send");
  }

  OneshotSender<Message> sender_;
  OneshotReceiver<Message> receiver_;
  Plain<bool> receiver_has_left_;
  bool was_sent_ = false;
  bool was_received_ = false;
  bool has_seen_closed_ = false;
};

/// One sender and two receivers, which may lag. The sender stays until they are done, since its end would make up for a
/// lost wake.
class BroadcastUsers final : public Model {
 public:
  BroadcastUsers() {
    std::tie(sender_, receivers_[0]) = broadcast<Message>(1 + choose(message_count));
    receivers_[1] = receivers_[0];
  }

 private:
  static constexpr unsigned message_count = 6;

  struct Message {
    unsigned number;
    std::array<std::byte, 252> padding;
  };
  static_assert(detail::RingStorage<Message>::in_a_block == 4, "the messages fill more than one block");

  void thread(unsigned index) override {
    if (index < receivers_.size()) return receive_all(receivers_[index]);
    for (unsigned number = 0; index == receivers_.size() && number < message_count; ++number) {
      dawdle();
      written_[number] = true;
      check(sender_.send({number, {}}).has_value(), "a send succeeds while there is a receiver");
    }
  }

  void receive_all(BroadcastReceiver<Message>& receiver) {
    for (std::uint64_t next = 0; next < message_count;) {
      const std::optional<Result<Message>> message = run(receiver.recv(), choose(4) == 0);
      if (!message) continue;
      if (message->error() == Errc::lagged) {
        next += receiver.missed();
      } else {
        check(written_[next], "a receiver sees what came before the send");
        check(message->value().number == next++, "each message arrives in order, or is counted as missed");
      }
    }
  }

  BroadcastSender<Message> sender_;
  std::array<BroadcastReceiver<Message>, 2> receivers_;
  std::array<Plain<bool>, message_count> written_;
};

/// Three threads modify a watch, of which one may throw, and a fourth may send. A receiver waits for the last value.
class WatchModifiers final : public Model {
 public:
  WatchModifiers() { std::tie(sender_, receiver_) = watch(0U); }

 private:
  static constexpr unsigned modifiers = 3;
  static constexpr unsigned sent_value = 100;
  struct Failure {};

  void thread(unsigned index) override {
    dawdle();
    if (index < modifiers) return modify(index == 0 && throws_);
    if (index == modifiers) {
      if (sends_) sender_.send(sent_value).value();
      return;
    }
    const unsigned least = sends_ ? sent_value : successes();
    const auto is_last = [least](unsigned value) { return value >= least; };
    while (!run(receiver_.wait_for(is_last), choose(4) == 0)) {
    }
  }

  void modify(bool throws) {
    try {
      sender_.send_modify([&](unsigned& value) {
        calls_ = calls_ + 1;
        ++value;
        dawdle();
        if (throws) throw Failure();
      });
    } catch (const Failure&) {
      check(throws, "only the caller whose function threw gets the exception");
    }
  }

  void verify() override {
    check(calls_ == modifiers, "each function is called once");
    check(sends_ ? receiver_.get() >= sent_value : receiver_.get() == successes(), "no update is lost");
  }

  unsigned successes() const { return throws_ ? modifiers - 1 : modifiers; }

  const bool throws_ = maybe();
  const bool sends_ = maybe();
  WatchSender<unsigned> sender_;
  WatchReceiver<unsigned> receiver_;
  Plain<unsigned> calls_;
};

/// The shards are open at the start, or about to open, and are about to open again after each write.
class ReadersAndWriters final : public Tasks {
 public:
  ReadersAndWriters() {
    hurry_shards();
    if (maybe()) read(lock_->try_read());
  }

 private:
  using Lock = RwLock<Plain<unsigned>>;

  void task(unsigned) override {
    for (unsigned rounds = 1 + choose(3); rounds > 0; --rounds) {
      const bool tries = choose(4) == 0;
      if (choose(4) == 0) {
        write(tries ? lock_->try_write() : run(lock_->write(), maybe()));
      } else {
        read(tries ? lock_->try_read() : run(lock_->read(), maybe()));
      }
    }
  }

  void read(const std::optional<Lock::ReadGuard>& guard) const {
    dawdle();
    if (guard) check(**guard == writes_, "a reader sees the last write");
  }

  void write(std::optional<Lock::WriteGuard> guard) {
    if (!guard) return;
    dawdle();
    **guard = ++writes_;
    hurry_shards();
    if (maybe()) return;
    const unsigned written = writes_;
    const Lock::ReadGuard downgraded = guard->downgrade();
    dawdle();
    check(*downgraded == written, "no writer gets in at a downgrade");
  }

  void hurry_shards() {
    lock_->pool_.has_had_contention_ = true;
    lock_->pool_.reads_since_write_ = 1000;
  }

  void tear_down() override {
    check(lock_->try_write().has_value(), "the lock ends up free");
    check(lock_->pool_.pool_.available() == Lock::most_readers, "every permit comes back, and no more");
    lock_.reset();
  }

  std::unique_ptr<Lock> lock_ = std::make_unique<Lock>();
  unsigned writes_ = 0;
};

}  // namespace
}  // namespace rouse::model

int main() {
  using namespace rouse::model;
  const std::array results{
      holds<OneshotEnds>("oneshot", 30'000),
      holds<BroadcastUsers>("broadcast", 10'000),
      holds<WatchModifiers>("watch", 5'000),
      holds<ReadersAndWriters>("read lock", 20'000),
  };
  return std::ranges::count(results, false) == 0 ? 0 : 1;
}
