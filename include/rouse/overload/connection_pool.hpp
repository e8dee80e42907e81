#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

#include <rouse/core/result.hpp>
#include <rouse/coro/task.hpp>
#include <rouse/detail/core/closure_guard.hpp>
#include <rouse/detail/overload/call.hpp>
#include <rouse/detail/overload/pool_slots.hpp>

// g++ 12 wrongly warns about the frame of a coroutine in a header, if the frame holds a local type.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif

namespace rouse {

/// The options of a `ConnectionPool`.
struct ConnectionPoolOptions {
  std::size_t limit = 10;  ///< The most connections at once, including those that are being opened or closed.
  Duration idle_time = std::chrono::seconds(60);  ///< A connection that has been idle for this long is not reused.
};

/// Lends out a limited number of connections, strictly in the order in which they were asked for. A connection is
/// reused only if its last user has said that it is fit for that. Any thread may use a pool. Leases, and the futures of
/// the pool's calls, may outlive the pool.
template <std::move_constructible T>
class ConnectionPool {
  using Slot = detail::PoolSlots::Slot;

 public:
  /// The sole use of one connection. Destroying a lease closes the connection, unless `recycle` has been called.
  class [[nodiscard("the connection is closed when its lease is destroyed")]] Lease {
   public:
    /// Has no connection.
    Lease() noexcept = default;

    explicit operator bool() const noexcept { return static_cast<bool>(slot_); }

    /// Returns the connection, as `->` does.
    ///
    /// Errors: throws `UsageError` if the lease has no connection.
    T& operator*() const {
      refuse_if_empty();
      return *static_cast<T*>(slot_.connection().get());
    }
    T* operator->() const { return std::addressof(**this); }

    /// Gives the connection back for reuse. Call this only between requests, when the last reply has been read.
    ///
    /// Errors: throws `UsageError` if the lease has no connection.
    void recycle() {
      refuse_if_empty();
      slot_.recycle();
    }

   private:
    friend ConnectionPool;
    explicit Lease(Slot slot) noexcept : slot_(std::move(slot)) {}

    void refuse_if_empty() const {
      if (!slot_) throw UsageError("this lease of a ConnectionPool has no connection: it was recycled or moved from");
    }

    Slot slot_;
  };

  /// Makes an empty pool. `connect()` returns a future that gives a `Result<T>`. Several tasks may call it at once.
  ///
  /// Errors: throws `UsageError` if the limit or the idle time is 0.
  template <std::copy_constructible Connect>
    requires std::same_as<detail::AsyncOutput<const Connect>, Result<T>>
  ConnectionPool(const ConnectionPoolOptions& options, Connect connect)
      : state_(std::make_shared<State>(options.limit, options.idle_time)) {
    state_->connect = [connect = std::move(connect)] { return detail::call_and_await(connect); };
  }

  /// `is_healthy(connection)` returns a future that gives a `bool`, and is awaited before each reuse. A connection that
  /// fails the check is closed, and a new one takes its place.
  template <std::copy_constructible Connect, std::copy_constructible Check>
    requires std::same_as<detail::AsyncOutput<const Connect>, Result<T>> &&
             std::same_as<detail::AsyncOutput<const Check, T>, bool>
  ConnectionPool(const ConnectionPoolOptions& options, Connect connect, Check is_healthy)
      : ConnectionPool(options, std::move(connect)) {
    state_->is_healthy = [check = std::move(is_healthy)](T& idle) { return detail::call_and_await(check, idle); };
  }

  ConnectionPool(const ConnectionPool&) = delete;
  ConnectionPool& operator=(const ConnectionPool&) = delete;
  ~ConnectionPool() { close(); }

  /// Awaits `fn(connection)`, which gives a `Result`, and gives that result. The connection is reused only if the
  /// result is a success. So if `fn` cuts a request short itself, as with a `timeout`, it must fail.
  ///
  /// Errors: those of `acquire`, and then those of `fn`.
  ///
  /// Cancel safety: that of `acquire`, and then that of `fn`. A connection whose `fn` is cancelled is closed, even if
  /// `fn` succeeds during its drain.
  ///
  /// Needs draining: only if the future of one of your functions does.
  template <class Fn>
    requires detail::GivesResult<std::decay_t<Fn>, T>
  auto with(Fn&& fn) const
      -> detail::MiscompiledIf<Task<detail::AsyncOutput<std::decay_t<Fn>, T>>, detail::is_miscompiled_closure<Fn>> {
    return use<std::decay_t<Fn>>(state_, std::forward<Fn>(fn));
  }

  /// Waits until the limit allows it, and gives a lease of an idle connection or of a new one.
  ///
  /// Errors: the error of `connect`, or `Errc::closed` after `close`. An exception from `connect` or from the health
  /// check passes through.
  ///
  /// Cancel safety: a call that was still waiting had no effect. A connection that was being opened or checked is
  /// closed, unless `connect` finishes during its drain.
  ///
  /// Needs draining: only if the future of one of your functions does.
  Task<Result<Lease>> acquire() const { return lease(state_); }

  /// Closes each idle connection as soon as its idle time has passed, and ends when the pool is closed. Without this
  /// future, such a connection stays open until the next `with` or `acquire`.
  ///
  /// Errors: none.
  ///
  /// Cancel safety: a cancelled call has no effect.
  Task<> reap() const { return detail::PoolSlots::reap(state_); }

  /// Closes the idle connections now, and the others as they come back. Waiting and later calls fail with
  /// `Errc::closed`.
  void close() noexcept { state_->close(); }

  /// The number of connections that count towards the limit.
  std::size_t size() const noexcept { return state_->size(); }
  /// The number of connections that lie idle.
  std::size_t idle() const noexcept { return state_->idle(); }

 private:
  struct State : detail::PoolSlots {
    using PoolSlots::PoolSlots;
    std::function<Task<Result<T>>()> connect;
    std::function<Task<bool>(T&)> is_healthy;
  };

  static Task<Result<Lease>> lease(std::shared_ptr<State> state) {
    Slot slot = co_await detail::PoolSlots::Take(state);
    if (!slot) co_return Errc::closed;
    if (slot.connection() && state->is_healthy) {
      T& idle = *static_cast<T*>(slot.connection().get());
      bool was_cancelled = false;
      const bool is_healthy = co_await detail::NoteCancellation(state->is_healthy(idle), was_cancelled);
      if (!is_healthy || was_cancelled) slot.connection().reset();
    }
    if (!slot.connection()) {
      if (state->is_closed()) co_return Errc::closed;
      Result<T> opened = co_await state->connect();
      if (!opened) co_return opened.error();
      slot.connection() = std::make_shared<T>(std::move(*opened));
    }
    co_return Lease(std::move(slot));
  }

  template <class Fn>
  static Task<detail::AsyncOutput<Fn, T>> use(std::shared_ptr<State> state, Fn fn) {
    Result<Lease> leased = co_await lease(std::move(state));
    if (!leased) co_return leased.error();
    // A success that comes from a drain may stand for a part of a reply.
    bool was_cancelled = false;
    auto result = co_await detail::NoteCancellation(detail::call_and_await(fn, **leased), was_cancelled);
    if (result && !was_cancelled) leased->recycle();
    co_return result;
  }

  std::shared_ptr<State> state_;
};

}  // namespace rouse

#pragma GCC diagnostic pop
