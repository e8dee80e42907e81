// A handler may take no lock and call no waker. So it counts, and unparks a thread that wakes whoever waits.
#include <rouse/io/signals.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <mutex>
#include <vector>

#include <rouse/detail/sync/wait_list.hpp>

#include "core/parker.hpp"
#include "io/descriptor.hpp"
#include "io/system.hpp"
#include "thread/per_process.hpp"
#include "thread/shards.hpp"
#include "thread/threads.hpp"

namespace rouse {
namespace detail {
namespace {

struct Disposition {
  std::atomic<std::uint64_t> deliveries = 0;
  std::size_t watchers = 0;
  struct sigaction earlier{};
};

constinit std::array<Disposition, NSIG> dispositions;
constinit std::atomic<Parker*> signal_thread = nullptr;

void count_signal(int number) {
  const int saved = errno;
  ++dispositions[number].deliveries;
  signal_thread.load()->unpark();
  errno = saved;
}

struct Installing {
  SpinLock lock;  ///< Guards the dispositions, but for their counts.
};

/// An array, to be locked around a `fork()` as shards are: the child inherits the handlers.
constinit std::array<Installing, 1> installing;

Result<void> add_watcher(int number) {
  const std::lock_guard guard(own_shard<installing>().lock);
  struct sigaction ours{};
  ours.sa_handler = count_signal;
  ours.sa_flags = SA_RESTART | SA_ONSTACK;  // the program's own blocking calls go on undisturbed
  Disposition& disposition = dispositions[number];
  if (disposition.watchers == 0 && sigaction(number, &ours, &disposition.earlier) < 0) return last_error();
  ++disposition.watchers;
  return {};
}

void remove_watcher(int number) noexcept {
  const std::lock_guard guard(own_shard<installing>().lock);
  if (--dispositions[number].watchers == 0) sigaction(number, &dispositions[number].earlier, nullptr);
}

class SignalHub {
 public:
  /// Starts its thread, if this process has none yet.
  static SignalHub& get() {
    auto& hub = per_process<SignalHub>([] { return SignalHub(); });
    const std::lock_guard guard(hub.starting_);
    if (signal_thread != &hub.parker_) start_service_thread([&] { hub.run(); }).detach();
    signal_thread = &hub.parker_;
    return hub;
  }

  void withdraw(Waiter& waiter) noexcept {
    const std::lock_guard guard(lock);
    waiters.leave(waiter);
  }

  SpinLock lock;  ///< Guards `waiters`, and what each watch has seen.
  WaitList waiters;

 private:
  [[noreturn]] void run() noexcept {
    name_this_thread("rouse", "signals");
    for (;; parker_.park()) {
      Locked locked(lock);
      waiters.wake_all(locked);
    }
  }

  std::mutex starting_;
  Parker parker_;
};

bool can_be_watched(int number) {
  // A handler that returns from one of these only meets the fault again.
  constexpr std::array faults{SIGSEGV, SIGBUS, SIGFPE, SIGILL};
  return number > 0 && number < NSIG && std::ranges::count(faults, number) == 0;
}

}  // namespace

class SignalWatch {
 public:
  SignalWatch() = default;
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;
  ~SignalWatch() {
    for (const Watched& signal : watched_) remove_watcher(signal.number);
  }

  Result<void> add(int number) {
    if (!can_be_watched(number)) return std::errc::invalid_argument;
    if (std::ranges::count(watched_, number, &Watched::number) > 0) return {};
    watched_.reserve(watched_.size() + 1);
    const Watched signal{number, dispositions[number].deliveries};
    SignalHub::get();  // the handler needs its thread
    return add_watcher(number).transform([&] { watched_.push_back(signal); });
  }

  /// With the hub's lock held. The one that it gives goes to the back, so that a frequent one hides no other.
  std::optional<int> take() noexcept {
    for (auto signal = watched_.begin(); signal != watched_.end(); ++signal) {
      const std::uint64_t deliveries = dispositions[signal->number].deliveries;
      if (std::exchange(signal->seen, deliveries) == deliveries) continue;
      std::rotate(signal, signal + 1, watched_.end());
      return watched_.back().number;
    }
    return std::nullopt;
  }

 private:
  struct Watched {
    int number;
    std::uint64_t seen;
  };

  std::vector<Watched> watched_;
};

namespace {

class NextSignal {
 public:
  explicit NextSignal(SignalWatch& watch) : watch_(watch), waiting_(SignalHub::get()) {}

  Poll<int> poll(Context& cx) {
    if (!cx.spend_budget()) return pending;
    Locked locked(waiting_.core->lock);
    if (const std::optional<int> number = watch_.take()) return *number;
    waiting_.core->waiters.wait(waiting_.waiter, cx.waker(), locked);
    return pending;
  }

  void describe(Inspector& inspector) const { inspector.waits_for("a signal"); }

 private:
  SignalWatch& watch_;
  Waiting<SignalHub> waiting_;
};

Task<int> next_signal(std::shared_ptr<SignalWatch> watch) {
  refuse_in_simulation("a signal");
  if (!watch) throw_usage_error("this Signals is empty: it was moved from, or did not come from Signals::watch()");
  co_return co_await NextSignal(*watch);
}

}  // namespace
}  // namespace detail

Result<Signals> Signals::watch(std::initializer_list<int> signals) {
  detail::refuse_in_simulation("a signal");
  if (signals.size() == 0) return std::errc::invalid_argument;
  Signals watching;
  watching.watch_ = std::make_shared<detail::SignalWatch>();
  for (const int number : signals) {
    if (const Result<void> added = watching.watch_->add(number); !added) return added.error();
  }
  return watching;
}

Task<int> Signals::next() const { return detail::next_signal(watch_); }

}  // namespace rouse
