// The future that an Asio operation returns under `asio_token`.
//
// The future and Asio's side share an `AsioState`. Asio's side is an `AsioFlight`, which the function that starts the
// operation and the completion handler own. They write the state until the flight is destroyed, which opens `done`, and
// only then does the future read it. So the future also ends if Asio destroys the handler without a call, and it keeps
// no strand alive, which could not be destroyed after its context.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <concepts>
#include <exception>
#include <memory>
#include <new>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include <rouse/detail/asio/completion.hpp>
#include <rouse/detail/asio/operation_executor.hpp>
#include <rouse/detail/core/outcome.hpp>
#include <rouse/detail/coro/make_pooled.hpp>
#include <rouse/detail/sync/latch.hpp>
#include <rouse/detail/thread/drain_guard.hpp>
#include <rouse/time/sleep.hpp>

namespace rouse::detail {

template <class T>
struct AsioState {
  /// Set by whichever comes first: the start of the operation, or a drain, which then need not wait for the executor.
  std::atomic<bool> is_claimed = false;
  std::exception_ptr start_failure;
  Outcome<Result<T>> outcome;
  bool is_aborted = false;
  Latch done;
};

template <class T, class Executor>
struct AsioFlight {
  struct OpenDone {
    ~OpenDone() { state->done.open(); }
    std::shared_ptr<AsioState<T>> state;
  };

  AsioFlight(std::shared_ptr<AsioState<T>> state, Executor on) noexcept
      : end{std::move(state)}, executor(std::move(on)) {}

  AsioState<T>& state() const noexcept { return *end.state; }

  OpenDone end;  ///< Comes first, so that it is destroyed last.
  Executor executor;
  net::cancellation_signal signal;
  bool spawns_coroutine = false;
};

/// The type does not depend on the initiation, so composed operations that call each other share their code.
template <class Completion, class Executor>
class AsioHandler {
  using Flight = AsioFlight<typename Completion::Type, Executor>;

 public:
  using executor_type = Executor;
  using cancellation_slot_type = net::cancellation_slot;
  using allocator_type = PoolAllocator<void>;

  explicit AsioHandler(std::shared_ptr<Flight> flight) noexcept : flight_(flight.get()), owner_(std::move(flight)) {}
  AsioHandler(AsioHandler&&) noexcept = default;
  AsioHandler& operator=(AsioHandler&&) noexcept = default;

  executor_type get_executor() const noexcept { return flight_->executor; }
  cancellation_slot_type get_cancellation_slot() const noexcept { return flight_->signal.slot(); }
  allocator_type get_allocator() const noexcept { return {}; }

  template <class... Args>
  void operator()(Args&&... args) {
    std::shared_ptr<Flight> flight = std::move(owner_);
    if (!flight) throw_usage_error("an Asio operation called its completion handler twice, or after moving it");
    auto& state = flight->state();
    state.is_aborted = is_aborted(args...);
    try {
      state.outcome.set_value(Completion::result_of(std::forward<Args>(args)...));
    } catch (...) {
      state.outcome.set_exception(std::current_exception());
    }
    // The future ends only after the caller has returned, because a coroutine's captures may borrow. The caller also
    // has a copy of any exception, and ThreadSanitizer cannot see the count that libstdc++ keeps of those.
    if (flight->spawns_coroutine || state.outcome.has_exception()) {
      const Executor executor = flight->executor;
      net::post(executor, [flight = std::move(flight)] {});
    }
  }

 private:
  Flight* flight_;  ///< Survives a move, because operations ask a handler for its executor as they pass it on.
  std::shared_ptr<Flight> owner_;
};

/// `Home` is the executor of the operation's object.
template <class Completion, class Home, class Initiation, class... Args>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] AsioOperation {
  using T = Completion::Type;
  using Executor = decltype(strand_on(std::declval<Home>()));
  using Flight = AsioFlight<T, Executor>;

  using CoSpawn = decltype(find_co_spawn(std::declval<Initiation*>()));

  static constexpr bool spawns_coroutine = std::is_pointer_v<CoSpawn>;

 public:
  // NOLINTNEXTLINE(performance-unnecessary-value-param): only some `Args` gain nothing from a move
  AsioOperation(Home home, Initiation initiation, Args... args)
      : home_(std::move(home)), initiation_(std::move(initiation)), args_(std::move(args)...) {}
  AsioOperation(AsioOperation&&) = default;  // NOLINT(performance-noexcept-move-constructor): it depends on `Args`
  ~AsioOperation() { drain_if_under_way(*this); }

  Poll<Result<T>> poll(Context& cx) {
    if (!home_ && !guard_.is_open()) throw_usage_error("an Asio operation was polled again after it had finished");
    if (home_ && !cx.spend_budget()) return pending;
    if (!(home_ ? start(cx) : advance(cx))) return pending;
    if (!has_outcome()) return Errc::closed;
    return state_->outcome.extract();
  }

  Drain<Result<T>> poll_cancel(Context& cx) {
    if (!guard_.is_open()) return std::nullopt;
    if (!state_->is_claimed.exchange(true)) {
      finish();
      return std::nullopt;
    }
    try {
      if (!cancel(cx)) return pending;
    } catch (const std::bad_alloc&) {
      // The operation may still use the caller's buffers, so the drain cannot give up.
      cx.waker().wake_by_ref();
      return pending;
    }
    if (!has_outcome() || state_->is_aborted) return std::nullopt;
    return state_->outcome.take_drained();
  }

  Undrained undrained_part() const noexcept { return guard_.undrained_part("an Asio operation"); }
  void describe(Inspector& inspector) const { inspector.waits_for("an Asio operation"); }

 private:
  static constexpr std::chrono::milliseconds shortest_pause{1};
  static constexpr std::chrono::milliseconds longest_pause{1000};

  // `start`, `cancel` and `advance` return true once the operation is over.

  bool start(Context& cx) {
    Home home = *std::exchange(home_, std::nullopt);
    state_ = make_pooled<AsioState<T>>();
    if constexpr (std::same_as<Executor, StrandExecutor>) {
      StrandExecutor executor = strand_on(std::move(home));
      auto job = make_job(prepare(executor));
      strand_ = std::move(executor).take_strand();
      return advance(cx, std::move(job));
    } else if (Strand::Handle strand = stream_strand_of(home)) {
      auto job = make_job(prepare(Executor(home)));
      strand_ = std::move(strand);
      return advance(cx, std::move(job));
    } else {
      if (has_stopped(home)) return true;
      const Executor executor = strand_on(home);
      // The post goes to `home` first. A context that is destroyed destroys the functions in its own queue, which ends
      // the future, but not those in a strand's queue.
      net::post(home, [executor, begin = prepare(executor)]() mutable { net::dispatch(executor, std::move(begin)); });
      // A context without a work guard may have run out of work just before the post.
      if (has_stopped(home) && !state_->is_claimed.exchange(true)) return true;
      return advance(cx);
    }
  }

  /// Returns the function that starts the operation, unless a drain has come first.
  auto prepare(const Executor& executor) {
    auto flight = make_pooled<Flight>(state_, executor);
    flight->spawns_coroutine = spawns_coroutine;
    flight_ = flight;
    return [this, flight = std::move(flight)] {
      if (!flight->state().is_claimed.exchange(true)) initiate(flight);
    };
  }

  /// Runs on the strand. The future cannot end meanwhile, since the flight lives.
  void initiate(const std::shared_ptr<Flight>& flight) noexcept {
    try {
      // The initiation may hold a strand, so it must not stay in the future, which may outlive that strand's context.
      Initiation initiation = std::move(initiation_);
      if constexpr (std::same_as<CoSpawn, net::detail::initiate_co_spawn<net::any_io_executor>*>) {
        // The coroutine must run on the strand too, or its cancellation would race with it.
        *find_co_spawn(&initiation) = std::remove_pointer_t<CoSpawn>(flight->executor);
      }
      const auto call = [&](Args&... args) {
        std::move(initiation)(AsioHandler<Completion, Executor>(flight), std::move(args)...);
      };
      std::apply(call, args_);
    } catch (...) {
      flight->state().start_failure = std::current_exception();
    }
  }

  /// A cancellation signal has no memory, so one that comes between two steps of an operation may be lost, as it is in
  /// a WebSocket. The signal is therefore repeated, less and less often. For a coroutine the first pause is long, since
  /// a second signal would interrupt its clean-up.
  bool cancel(Context& cx) {
    if (pause_ && pause_->poll(cx).is_pending()) return advance(cx);
    auto emit = [weak = flight_] {
      if (const auto flight = weak.lock()) flight->signal.emit(net::cancellation_type::terminal);
    };
    std::unique_ptr<StrandJob> job;
    if (strand_) {
      job = make_job(std::move(emit));
    } else if (const auto flight = flight_.lock()) {
      net::post(flight->executor, std::move(emit));
    }
    if (advance(cx, std::move(job))) return true;
    pause_ = std::make_unique<Sleep>(pause_length_);
    pause_length_ = std::min(2 * pause_length_, longest_pause);
    if (pause_->poll(cx).is_ready()) cx.waker().wake_by_ref();
    return false;
  }

  bool advance(Context& cx, std::unique_ptr<StrandJob> job = {}) {
    if (strand_) {
      // The latch forgets the waker first, or an operation that ends in this poll would wake its own task.
      if (!guard_.is_open() || !state_->done.poll(Waker())) strand_->drive(driver_, cx, std::move(job));
    }
    guard_.open();
    if (!state_->done.poll(cx.waker())) return false;
    finish();
    return true;
  }

  void finish() noexcept {
    guard_.close();
    pause_.reset();
    if (strand_) std::exchange(strand_, {})->leave(driver_);
  }

  /// Returns false if the handler was never called. Throws what the initiation threw.
  bool has_outcome() const {
    if (state_->start_failure) std::rethrow_exception(state_->start_failure);
    return !state_->outcome.is_empty();
  }

  DrainGuard guard_;
  std::optional<Home> home_;  ///< Empty from the first poll on.
  Initiation initiation_;
  std::tuple<Args...> args_;
  std::shared_ptr<AsioState<T>> state_;
  std::weak_ptr<Flight> flight_;
  Strand::Handle strand_;  ///< If the operation runs on the strand of an `AsioStream`, this future drives that strand.
  Strand::Driver driver_;
  std::unique_ptr<Sleep> pause_;  ///< Lasts until the next cancellation signal. Null before the first.
  std::chrono::milliseconds pause_length_ = spawns_coroutine ? longest_pause : shortest_pause;
};

}  // namespace rouse::detail
