#pragma once

#include <atomic>
#include <cstddef>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include <rouse/detail/asio/boost.hpp>
#include <rouse/detail/asio/handler_runtime.hpp>

namespace rouse {

/// An Asio executor that runs each handler as a task of a rouse runtime, so handlers run in parallel unless they are on
/// a strand. An executor holds a `Spawner`. A handler's exception goes to `on_unhandled_exception`.
///
/// A shutdown still runs the handlers, up to 100,000 of them. One that another thread posts during `~Runtime` runs on
/// that thread. Any further ones, and those that are posted once the runtime is gone, are destroyed without a call.
///
/// Asio serves its own timers and sockets on this executor with one thread, which it starts along with the first of
/// them. They use the real clock and network, so they do not work in a simulation.
class AsioExecutor {
 public:
  /// Makes an executor for the runtime of `spawner`. Dumps and reports give the place of this call as the origin of
  /// the handlers' tasks.
  ///
  /// Errors: throws `UsageError` if the spawner is empty.
  explicit AsioExecutor(Spawner spawner, std::source_location place = std::source_location::current())
      : mode_(&(new Shared(std::move(spawner), place))->possibly_blocking) {}
  // Asio requires these to be `noexcept`, which those of `intrusive_ptr` do not all declare.
  AsioExecutor(const AsioExecutor&) noexcept = default;
  AsioExecutor& operator=(const AsioExecutor&) noexcept = default;

  /// Calls `fn` at once if the caller is a task of the runtime, unless `blocking.never` was required.
  template <class Fn>
  void execute(Fn&& fn) const {
    std::decay_t<Fn> own(std::forward<Fn>(fn));
    if (may_block() && shared().runtime.is_current()) {
      own();
    } else {
      shared().runtime.spawn(Call<std::decay_t<Fn>>{std::move(own), mode_}, shared().place);
    }
  }

  /// Returns a copy of the executor that has the given blocking property.
  AsioExecutor require(boost::asio::execution::blocking_t::never_t) const noexcept {
    return AsioExecutor(shared().never_blocking);
  }
  AsioExecutor require(boost::asio::execution::blocking_t::possibly_t) const noexcept {
    return AsioExecutor(shared().possibly_blocking);
  }
  /// Returns the executor's blocking property.
  boost::asio::execution::blocking_t query(boost::asio::execution::blocking_t blocking) const noexcept {
    if (may_block()) return blocking.possibly;
    return blocking.never;
  }

  /// Returns the executor's context. All executors share one context, which is never destroyed, because its thread may
  /// hold the last executor.
  boost::asio::execution_context& query(boost::asio::execution::context_t) const {
    static auto* const context = new boost::asio::execution_context;
    return *context;
  }

  bool operator==(const AsioExecutor& other) const noexcept {
    return shared().runtime == other.shared().runtime && may_block() == other.may_block();
  }

 private:
  struct Shared;

  /// An executor is one pointer, to either of two modes, so that a strand on it fits inside an `any_io_executor`. An
  /// `any_io_executor` keeps a larger executor on the heap, with a reference count that ThreadSanitizer reports as a
  /// race.
  struct Mode {
    friend void intrusive_ptr_add_ref(const Mode* mode) noexcept { ++mode->shared->references; }
    friend void intrusive_ptr_release(const Mode* mode) noexcept {
      if (--mode->shared->references == 0) delete mode->shared;
    }

    Shared* shared;
  };

  struct Shared {
    Shared(Spawner spawner, std::source_location origin) : runtime(std::move(spawner)), place(origin) {}

    detail::HandlerRuntime runtime;
    std::source_location place;
    std::atomic<std::size_t> references = 0;
    Mode possibly_blocking{this};
    Mode never_blocking{this};
  };

  template <class Fn>
  struct Call {
    Poll<void> poll(Context&) {
      fn();
      return ready;
    }
    Drain<void> poll_cancel(Context&) {
      if (mode->shared->runtime.may_run_when_cancelled()) fn();
      return std::nullopt;
    }

    Fn fn;
    boost::intrusive_ptr<const Mode> mode;
  };

  explicit AsioExecutor(const Mode& mode) noexcept : mode_(&mode) {}

  Shared& shared() const noexcept { return *mode_->shared; }
  bool may_block() const noexcept { return mode_ == &shared().possibly_blocking; }

  boost::intrusive_ptr<const Mode> mode_;
};

}  // namespace rouse
