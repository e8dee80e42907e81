// The wait list, the locks and the bounded channel, through their public interfaces. A task that cancels its wait may
// never use the primitive again, so a wake that it fails to pass on shows up as a deadlock.
#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <system_error>
#include <tuple>
#include <utility>
#include <vector>

#include <rouse/sync/channel.hpp>
#include <rouse/sync/event.hpp>
#include <rouse/sync/mutex.hpp>
#include <rouse/sync/semaphore.hpp>

#include "futures.hpp"
#include "permit_queue.hpp"

// NOLINTBEGIN(bugprone-suspicious-include): built here with the model's atomics, and as one unit to save time
#include "sync/channel_state.cpp"
#include "sync/event.cpp"
#include "sync/message_queue.cpp"
#include "sync/semaphore.cpp"
// NOLINTEND(bugprone-suspicious-include)

namespace rouse::model {
namespace {

using detail::Plain;

/// The bare wait list. The last waiter to leave destroys the event, perhaps before `set` has returned.
class EventWaiters final : public Model {
 public:
  void thread(unsigned index) override {
    if (index < waiter_count) wait(index > 0);
    if (index != waiter_count) return;
    dawdle(16);
    written_ = true;
    event_->set();
  }

 private:
  static constexpr unsigned waiter_count = 3;

  void wait(bool may_cancel) {
    if (run(event_->wait(), may_cancel)) check(written_, "a waiter sees what came before set()");
    // The decrements pair with each other, so every waiter's use of the event comes before its destruction.
    if (waiting_.fetch_sub(1, std::memory_order_acq_rel) == 1) event_.reset();
  }

  std::unique_ptr<Event> event_ = std::make_unique<Event>();
  detail::Atomic<unsigned> waiting_{waiter_count};
  Plain<bool> written_;
};

/// Requests of several sizes, so that one release wakes several waiters or passes over one.
class SemaphoreUsers final : public Tasks {
  static constexpr unsigned permit_count = 3;

  void task(unsigned) override {
    for (unsigned rounds = 1 + choose(2); rounds > 0; --rounds) {
      const unsigned count = 1 + choose(permit_count);
      const auto permit = run(semaphore_->acquire(count), maybe());
      if (!permit) continue;
      held_ += count;
      check(held_ <= permit_count, "no permit is held twice");
      dawdle();
      held_ -= count;
    }
  }

  void tear_down() override {
    check(semaphore_->available() == permit_count, "every permit comes back");
    semaphore_.reset();
  }

  std::unique_ptr<Semaphore> semaphore_ = std::make_unique<Semaphore>(permit_count);
  unsigned held_ = 0;
};

/// One task closes the semaphore while it holds permits that it keeps, so only the closing can end the others' waits. A
/// timer's call may be on its way then.
class ClosedSemaphore final : public Tasks {
  static constexpr unsigned permit_count = 3;

  void task(unsigned index) override {
    if (index == 0) return close();
    for (unsigned rounds = 1 + choose(3); rounds > 0; --rounds) {
      const bool was_closed = is_closed_;
      const unsigned count = 1 + choose(permit_count);
      try {
        const auto permit = choose(4) == 0 ? semaphore_->try_acquire(count) : run(semaphore_->acquire(count), maybe());
        check(!was_closed, "a closed semaphore refuses every call");
        dawdle();
      } catch (const std::system_error&) {
        check(written_, "a refused caller sees what came before close()");
      }
    }
  }

  void close() {
    dawdle(32);
    written_ = true;
    semaphore_->close();
    is_closed_ = true;
  }

  void tear_down() override {
    kept_.reset();
    check(semaphore_->available() == permit_count, "every permit comes back");
    semaphore_.reset();
  }

  std::unique_ptr<Semaphore> semaphore_ = std::make_unique<Semaphore>(permit_count);
  std::optional<Semaphore::Permit> kept_ = semaphore_->try_acquire();
  Plain<bool> written_;
  bool is_closed_ = false;
};

class MutexUsers : public Tasks {
 public:
  using Tasks::Tasks;

 protected:
  using Mutex = rouse::Mutex<Plain<unsigned>>;

  void task(unsigned) override {
    for (unsigned rounds = 1 + choose(2); rounds > 0; --rounds) {
      use(choose(4) == 0 ? mutex_->try_lock() : run(mutex_->lock(), maybe()));
    }
  }

  void use(std::optional<Mutex::Guard> guard) {
    if (!guard) return;
    const unsigned before = **guard;
    dawdle();
    **guard = before + 1;
    check(before == uses_++, "one task holds the lock at a time");
  }

  void tear_down() override {
    check(mutex_->try_lock().has_value(), "the mutex ends up free");
    mutex_.reset();
  }

  std::unique_ptr<Mutex> mutex_ = std::make_unique<Mutex>();

 private:
  unsigned uses_ = 0;
};

/// The model starts with a waiter that has been woken, and overtaken until it has a reservation or nearly so. That
/// waiter goes on, or cancels, or is never polled again, in which case only the timer lets the other tasks through.
class OvertakenWaiter final : public MutexUsers {
 public:
  explicit OvertakenWaiter(bool abandoned = maybe()) : MutexUsers(abandoned || maybe()), abandoned_(abandoned) {
    std::optional<Mutex::Guard> guard = mutex_->try_lock();
    check(Sleeper().poll(*overtaken_).is_pending(), "a lock() waits for a mutex that is held");
    for (unsigned left = detail::overtakings_before_reservation - choose(4); left > 0; --left) {
      guard.reset();
      guard = mutex_->try_lock();
    }
  }

 private:
  void task(unsigned index) override {
    if (index > 0 || abandoned_) return MutexUsers::task(index);
    dawdle(16);
    if (maybe()) use(run(*overtaken_, maybe()));
    overtaken_.reset();
  }

  void tear_down() override {
    overtaken_.reset();
    MutexUsers::tear_down();
  }

  const bool abandoned_;
  std::optional<Mutex::Lock> overtaken_{mutex_->lock()};
};

/// A message that travels in a box. Relacy reports a leak if such a message is not destroyed.
struct Boxed {
  explicit Boxed(unsigned number) : number(std::make_unique<unsigned>(number)) {}
  explicit operator unsigned() const { return *number; }
  std::unique_ptr<unsigned> number;
};

/// Two senders and two receivers. Closing wakes every waiter, and would hide a lost wake. So half of the schedules
/// close the channel only once the last message has arrived.
template <class Message>
class ChannelUsers final : public Tasks {
 public:
  ChannelUsers() {
    std::tie(senders_[0], receivers_[0]) = channel<Message>(capacity_);
    senders_[1] = senders_[0];
    receivers_[1] = receivers_[0];
  }

  void verify() override {
    for (const Record& record : records_) {
      check(record.sent || !record.received, "a send that failed or was cancelled had no effect");
      check(record.received || !record.sent || ending_ == Ending::receivers_go, "every message arrives");
    }
  }

 private:
  using Sender = rouse::Sender<Message>;
  using Receiver = rouse::Receiver<Message>;
  enum class Ending { senders_go, receivers_go, closed_early, closed_when_idle };
  static constexpr unsigned messages_each = 3;

  struct Record {
    Plain<bool> written;
    bool sent = false;
    bool received = false;
  };

  void task(unsigned index) override {
    if (index < senders_.size()) return send_all(index);
    receive_all(index - senders_.size());
  }

  void tear_down() override {}  // the channel was destroyed with its last end

  void send_all(unsigned index) {
    const Sender sender = std::move(senders_[index]);
    for (unsigned number = index * messages_each; number < (index + 1) * messages_each; ++number) {
      records_[number].written = true;
      const std::optional<Result<void>> result = send(sender, number);
      records_[number].sent = result && result->has_value();
      if (!records_[number].sent) settle(sender);
      if (result && !result->has_value() && result->error() == Errc::closed) {
        check(ending_ == Ending::receivers_go || ending_ == Ending::closed_early, "a channel does not close by itself");
      }
      if (ending_ == Ending::closed_early && choose(4) == 0) {
        sender.close();
        check(sender.try_send(Message(number)).error() == Errc::closed, "a closed channel takes nothing");
      }
    }
    if (ending_ == Ending::receivers_go || ending_ == Ending::closed_when_idle) run(sender.closed());
  }

  /// Returns `std::nullopt` if the send was cancelled.
  std::optional<Result<void>> send(const Sender& sender, unsigned number) {
    const unsigned way = choose(5);
    if (way == 0) return sender.try_send(Message(number));
    if (way == 4) return send_reserved(run(sender.reserve_many(capacity_), maybe()), number);
    if (way > 1) return run(sender.send(Message(number)), maybe());
    return send_reserved(run(sender.reserve(), maybe()), number);
  }

  template <class Permit>
  static std::optional<Result<void>> send_reserved(std::optional<Result<Permit>> permit, unsigned number) {
    if (!permit) return std::nullopt;
    if (!permit->has_value()) return permit->error();
    if (choose(4) == 0) return std::nullopt;
    return permit->value().send(Message(number));
  }

  void receive_all(std::size_t index) {
    const Receiver receiver = std::move(receivers_[index]);
    const bool may_cancel = index > 0;
    std::array<unsigned, 2> least_next{};
    std::vector<Message> batch;
    while (ending_ != Ending::receivers_go || choose(3) > 0) {
      if (!receive(receiver, batch, may_cancel)) return;
      for (const Message& message : batch) {
        const auto number = static_cast<unsigned>(message);
        check(number < records_.size() && records_[number].written, "a receiver sees what came before the send");
        check(!std::exchange(records_[number].received, true), "a message arrives once");
        check(std::exchange(least_next[number / messages_each], number + 1) <= number, "messages arrive in order");
        settle(receiver);
      }
      batch.clear();
      if (choose(4) == 0) check(receiver.size() <= capacity_, "a channel holds no more than its capacity");
    }
  }

  /// Returns false if the channel is closed and empty, or the receive was cancelled.
  bool receive(const Receiver& receiver, std::vector<Message>& batch, bool may_cancel) {
    const unsigned way = choose(4);
    if (way == 0) return run(receiver.recv_many(batch, 2), may_cancel).value_or(0) > 0;
    if (way == 1) {
      Result<Message> message = receiver.try_recv();
      if (message) batch.push_back(std::move(*message));
      return message || message.error() == Errc::empty;
    }
    auto message = run(receiver.recv(), may_cancel);
    if (message && *message) batch.push_back(std::move(**message));
    return !batch.empty();
  }

  /// Counts a message that has arrived, or never will. In some endings the last such message closes the channel.
  template <class End>
  void settle(const End& end) {
    if (--unsettled_ == 0 && (ending_ == Ending::closed_when_idle || ending_ == Ending::receivers_go)) end.close();
  }

  const unsigned capacity_ = 1 + choose(2);
  const Ending ending_ = maybe() ? Ending::closed_when_idle : static_cast<Ending>(choose(3));
  std::array<Sender, 2> senders_;
  std::array<Receiver, 2> receivers_;
  std::array<Record, std::size_t{2} * messages_each> records_;
  std::size_t unsettled_ = records_.size();
};

/// Two weak senders are upgraded while the last sender goes. Relacy does not see the reference count, which is the
/// standard library's, but it does switch threads between the count's reaching zero and the closing of the channel.
class WeakSenders final : public Tasks {
 public:
  WeakSenders() {
    std::tie(sender_, receiver_) = channel<unsigned>(1);
    weak_ = sender_.downgrade();
  }

 private:
  void task(unsigned index) override {
    if (index == 0) {
      while (run(receiver_.recv()).value()) ++received_;
      check(!weak_.upgrade(), "no sender can be had once the receiver has seen the end");
      return;
    }
    dawdle(8);
    if (index == 1) {
      sender_ = {};
    } else if (const std::optional<Sender<unsigned>> sender = weak_.upgrade()) {
      check(run(sender->send(1))->has_value(), "an upgraded sender keeps the channel open");
      ++sent_;
    }
  }

  void tear_down() override {
    check(received_ == sent_, "every message arrives");
    receiver_ = {};
  }

  Sender<unsigned> sender_;
  WeakSender<unsigned> weak_;
  Receiver<unsigned> receiver_;
  unsigned sent_ = 0;
  unsigned received_ = 0;
};

/// Several threads that are out of memory postpone their wakes of the same waker. A wake must still follow each
/// thread's write. The model's own atomics are relaxed and pair with nothing, so only the waker's code can provide that
/// order.
class PostponedWakes final : public Model {
  static constexpr unsigned callers = 3;

  struct Target {
    void wake() const {
      model.seen_.fetch_or(model.written_.load(std::memory_order_relaxed), std::memory_order_relaxed);
    }
    PostponedWakes& model;
  };

  void thread(unsigned index) override {
    if (index >= callers) return;
    written_.fetch_or(1U << index, std::memory_order_relaxed);
    detail::CountedWakeable* postponed = nullptr;
    detail::WakerAccess::detach(std::move(wakers_.at(index)))->wake_under_lock(postponed);
    dawdle();
    detail::CountedWakeable::wake_postponed(postponed);
  }

  void verify() override {
    check(seen_.load() == (1U << callers) - 1, "a wake follows each write");
    wakers_.clear();
    check(target_.use_count() == 1, "every reference is released");
  }

  detail::Atomic<unsigned> written_{0};
  detail::Atomic<unsigned> seen_{0};
  std::shared_ptr<Target> target_ = std::make_shared<Target>(Target{*this});
  /// There is one more waker than callers, so that no caller destroys the target. Relacy does not see the reference
  /// count, and would report that as a race.
  std::vector<Waker> wakers_{callers + 1, make_waker(target_)};
};

}  // namespace
}  // namespace rouse::model

int main() {
  using namespace rouse::model;
  const std::array results{
      holds<EventWaiters>("wait list", 20'000),
      holds<PostponedWakes>("postponed wakes", 20'000),
      holds<SemaphoreUsers>("semaphore", 10'000),
      holds<ClosedSemaphore>("closed semaphore", 5'000),
      holds<MutexUsers>("mutex", 10'000),
      holds<OvertakenWaiter>("mutex with a reservation", 5'000),
      holds<ChannelUsers<unsigned>>("channel", 10'000),
      holds<ChannelUsers<Boxed>>("channel of boxes", 5'000),
      holds<WeakSenders>("weak senders", 3'000),
  };
  return std::ranges::count(results, false) == 0 ? 0 : 1;
}
