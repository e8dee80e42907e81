// A signal handler runs on any thread, and may neither take a lock nor call a waker. So the handler only counts the
// delivery and unparks the signal thread, which wakes every waiting future. Each future then compares the counts with
// those that its subscription has seen.
#include <rouse/io/signals.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <mutex>
#include <vector>

#include "core/parker.hpp"
#include "io/descriptor.hpp"
#include "io/signal_table.hpp"
#include "io/simulated_system.hpp"
#include "io/system.hpp"
#include "thread/per_process.hpp"
#include "thread/shards.hpp"
#include "thread/threads.hpp"

namespace rouse {
namespace detail {
namespace {

/// The state of one signal number.
struct Disposition {
  std::atomic<std::uint64_t> deliveries = 0;
  std::size_t subscribers = 0;
  struct sigaction earlier{};  ///< The handler to restore when the last subscriber is gone.
};

constinit std::array<Disposition, NSIG> dispositions;
constinit std::atomic<Parker*> signal_thread = nullptr;

void count_signal(int number) {
  const int saved = errno;
  ++dispositions[number].deliveries;
  signal_thread.load()->unpark();
  errno = saved;
}

struct DispositionsLock {
  SpinLock lock;  ///< Guards every field of `dispositions` except `deliveries`.
};

/// The lock is an array of one shard, because shards are locked around a `fork()`. The child inherits the handlers, and
/// so needs consistent dispositions.
constinit std::array<DispositionsLock, 1> dispositions_lock;

Result<void> add_subscriber(int number) {
  const std::lock_guard guard(own_shard<dispositions_lock>().lock);
  struct sigaction ours{};
  ours.sa_handler = count_signal;
  ours.sa_flags = SA_RESTART | SA_ONSTACK;  // the program's own blocking calls go on undisturbed
  Disposition& disposition = dispositions[number];
  if (disposition.subscribers == 0 && sigaction(number, &ours, &disposition.earlier) < 0) return last_error();
  ++disposition.subscribers;
  return {};
}

void remove_subscriber(int number) noexcept {
  const std::lock_guard guard(own_shard<dispositions_lock>().lock);
  ROUSE_ASSERT(dispositions[number].subscribers > 0, "a subscriber is removed only after it was added");
  if (--dispositions[number].subscribers == 0) sigaction(number, &dispositions[number].earlier, nullptr);
}

/// The signals of the real process. It owns the signal thread.
class SignalDispatcher final : public SignalTable {
 public:
  /// Also starts the signal thread, if this process has none yet.
  static SignalDispatcher& get() {
    auto& dispatcher = per_process<SignalDispatcher>([] { return SignalDispatcher(); });
    const std::lock_guard guard(dispatcher.starting_);
    if (signal_thread != &dispatcher.parker_) start_service_thread([&] { dispatcher.run(); }).detach();
    signal_thread = &dispatcher.parker_;
    return dispatcher;
  }

  Result<void> subscribe(int number) override { return add_subscriber(number); }
  void unsubscribe(int number) noexcept override { remove_subscriber(number); }
  std::uint64_t deliveries(int number) const noexcept override { return dispositions[number].deliveries; }

 private:
  [[noreturn]] void run() noexcept {
    name_this_thread("rouse", "signals");
    for (;; parker_.park()) wake_waiters();
  }

  std::mutex starting_;
  Parker parker_;
};

/// The table of the caller's process. The real one is never destroyed, and its thread has been started.
std::shared_ptr<SignalTable> current_signal_table() {
  if (SimulatedSystem* system = simulated_system()) return system->signal_table();
  return {std::shared_ptr<void>(), &SignalDispatcher::get()};
}

bool can_be_handled(int number) {
  // When a handler returns from one of these signals, the faulting instruction runs again.
  constexpr std::array faults{SIGSEGV, SIGBUS, SIGFPE, SIGILL};
  return number > 0 && number < NSIG && std::ranges::count(faults, number) == 0;
}

}  // namespace

/// The state that the copies of one `Signals` share.
class SignalSubscription {
 public:
  SignalSubscription() = default;
  SignalSubscription(const SignalSubscription&) = delete;
  SignalSubscription& operator=(const SignalSubscription&) = delete;
  ~SignalSubscription() {
    for (const Signal& signal : signals_) table_->unsubscribe(signal.number);
  }

  Result<void> add(int number) {
    if (!can_be_handled(number)) return std::errc::invalid_argument;
    if (std::ranges::count(signals_, number, &Signal::number) > 0) return {};
    signals_.reserve(signals_.size() + 1);
    if (!table_) table_ = current_signal_table();
    const Signal signal{number, table_->deliveries(number)};
    return table_->subscribe(number).transform([&] { signals_.push_back(signal); });
  }

  /// The table to wait on. In the child of a `fork()`, that is a new one, which counts the same deliveries.
  SignalTable& table() const {
    const bool is_simulated = table_.use_count() > 0;
    if (!is_simulated) {
      refuse_in_simulation("a Signals from outside");
      return SignalDispatcher::get();
    }
    if (simulated_system() == nullptr) throw_usage_error("a simulated Signals was used outside its simulation");
    return *table_;
  }

  /// Returns a signal that has come since it was last taken. That signal moves to the back, so that a frequent signal
  /// hides no other. The caller holds the table's lock.
  std::optional<int> take() noexcept {
    for (auto signal = signals_.begin(); signal != signals_.end(); ++signal) {
      const std::uint64_t deliveries = table_->deliveries(signal->number);
      if (std::exchange(signal->seen, deliveries) == deliveries) continue;
      std::rotate(signal, signal + 1, signals_.end());
      return signals_.back().number;
    }
    return std::nullopt;
  }

 private:
  struct Signal {
    int number;
    std::uint64_t seen;  ///< The count of deliveries when this signal was added or last taken.
  };

  std::shared_ptr<SignalTable> table_;
  std::vector<Signal> signals_;
};

namespace {

class NextSignal {
 public:
  explicit NextSignal(SignalSubscription& subscription) : subscription_(subscription), waiting_(subscription.table()) {}

  Poll<int> poll(Context& cx) {
    if (!cx.spend_budget()) return pending;
    Locked locked(waiting_.primitive->lock);
    if (const std::optional<int> number = subscription_.take()) return *number;
    waiting_.primitive->waiters.wait(waiting_.waiter, cx.waker(), locked);
    return pending;
  }

  void describe(Inspector& inspector) const { inspector.waits_for("a signal"); }

 private:
  SignalSubscription& subscription_;
  Waiting<SignalTable> waiting_;
};

Task<int> next_signal(std::shared_ptr<SignalSubscription> subscription) {
  if (!subscription)
    throw_usage_error("this Signals is empty: it was moved from, or did not come from Signals::watch()");
  co_return co_await NextSignal(*subscription);
}

}  // namespace
}  // namespace detail

Result<Signals> Signals::watch(std::initializer_list<int> signals) {
  if (signals.size() == 0) return std::errc::invalid_argument;
  Signals made;
  made.subscription_ = std::make_shared<detail::SignalSubscription>();
  for (const int number : signals) {
    if (const Result<void> added = made.subscription_->add(number); !added) return added.error();
  }
  return made;
}

Task<int> Signals::next() const { return detail::next_signal(subscription_); }

}  // namespace rouse
