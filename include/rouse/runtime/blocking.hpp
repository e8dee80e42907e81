#pragma once

#include <concepts>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include <rouse/detail/core/closure_guard.hpp>
#include <rouse/detail/core/drain_guard.hpp>
#include <rouse/detail/core/latch.hpp>
#include <rouse/detail/core/list.hpp>
#include <rouse/detail/core/outcome.hpp>
#include <rouse/runtime/unhandled.hpp>

namespace rouse {

/// The type of `abandonable`.
struct Abandonable {};
/// Marks a blocking call that owns all of its data, so that whoever cancels it need not wait for it.
inline constexpr Abandonable abandonable;

namespace detail {

class BlockingQueue;

/// One call. Its future and its queue share it.
class BlockingJob : public ListLinks<BlockingJob> {
 public:
  /// Makes the call, and destroys the callable.
  virtual void run() noexcept = 0;

  /// Goes to the current runtime's queue, or else the process's. Throws `std::system_error` if that has no thread.
  static void submit(const std::shared_ptr<BlockingJob>& job);
  /// False if it has started.
  bool withdraw() noexcept;

  const bool may_be_abandoned;
  Latch done;
  std::shared_ptr<BlockingJob> while_queued;

 protected:
  BlockingJob(bool may_abandon, std::source_location place) noexcept : may_be_abandoned(may_abandon), place_(place) {}
  ~BlockingJob() = default;

  void report_unclaimed(std::exception_ptr exception) const noexcept;

 private:
  std::shared_ptr<BlockingQueue> queue_;
  std::shared_ptr<const ExceptionHandler> handler_;
  std::source_location place_;
};

/// Whatever runs blocking calls.
class BlockingQueue {
 public:
  virtual void push(const std::shared_ptr<BlockingJob>& job) = 0;
  /// False if it has left the queue. The caller holds a reference.
  virtual bool remove(BlockingJob& job) noexcept = 0;

 protected:
  ~BlockingQueue() = default;
};

template <class Fn>
class BlockingJobOf final : public BlockingJob {
 public:
  using Output = std::remove_cvref_t<std::invoke_result_t<Fn&>>;

  template <class Callable>
  BlockingJobOf(Callable&& fn, bool may_abandon, std::source_location place)
      : BlockingJob(may_abandon, place), fn_(std::forward<Callable>(fn)) {}
  ~BlockingJobOf() { report_unclaimed(outcome.take_exception()); }

  void run() noexcept override {
    try {
      outcome.set_value_from([this]() -> decltype(auto) { return std::invoke(*fn_); });
    } catch (...) {
      outcome.set_exception(std::current_exception());
    }
    fn_.reset();
  }

  Outcome<Output> outcome;

 private:
  std::optional<Fn> fn_;
};

template <class Fn, bool miscompiled>
class [[nodiscard("a blocking call does not start until it is awaited or spawned")]] Blocking {
  using Job = BlockingJobOf<Fn>;
  using Output = typename Job::Output;

 public:
  static constexpr bool from_miscompiled_closure = miscompiled;

  template <class Callable>
  Blocking(Callable&& fn, bool may_abandon, std::source_location place)
      : job_(std::make_shared<Job>(std::forward<Callable>(fn), may_abandon, place)) {}
  Blocking(Blocking&&) noexcept = default;
  ~Blocking() {
    if (job_ && submitted_ && job_->withdraw()) under_way_.close();
  }

  Poll<Output> poll(Context& cx) {
    if (!job_) throw_usage_error("spawn_blocking's future was polled again after it had finished");
    if (!submitted_) {
      BlockingJob::submit(job_);
      submitted_ = true;
      if (!job_->may_be_abandoned) under_way_.open("blocking call");
    }
    if (!job_->done.poll(cx.waker()) || !cx.spend_budget()) return pending;
    return ready_with<Output>(finish()->outcome.extract());
  }

  Drain<Output> poll_cancel(Context& cx) {
    if (!job_) return std::nullopt;
    if (submitted_ && !job_->withdraw()) {
      if (job_->done.poll(job_->may_be_abandoned ? Waker() : cx.waker())) return finish()->outcome.take_drained();
      if (!job_->may_be_abandoned) return pending;
    }
    finish();
    return std::nullopt;
  }

  void describe(Inspector& inspector) const { inspector.waits_for("a blocking call"); }

 private:
  std::shared_ptr<Job> finish() noexcept {
    under_way_.close();
    return std::move(job_);
  }

  std::shared_ptr<Job> job_;
  bool submitted_ = false;
  DrainGuard under_way_;
};

}  // namespace detail

/// A future that calls `fn()` on a thread that may block, and gives its result or exception. The call is queued at the
/// first poll. It uses the current runtime's pool, or outside a runtime the process's.
///
/// Cancel safety: a call that has not started never does. One that has is waited for and gives its result, so `fn` may
/// borrow.
template <class Fn>
  requires std::invocable<std::decay_t<Fn>&>
auto spawn_blocking(Fn&& fn, std::source_location place = std::source_location::current()) {
  return detail::Blocking<std::decay_t<Fn>, detail::is_miscompiled_closure<Fn>>(std::forward<Fn>(fn), false, place);
}

/// The same for a call that may never return, and that borrows nothing.
///
/// Cancel safety: a call that has started is left behind. Its result is dropped, and its exception goes to the handler.
/// Neither `~Runtime` nor the process's exit waits for it.
template <class Fn>
  requires std::invocable<std::decay_t<Fn>&>
auto spawn_blocking(Abandonable, Fn&& fn, std::source_location place = std::source_location::current()) {
  return detail::Blocking<std::decay_t<Fn>, detail::is_miscompiled_closure<Fn>>(std::forward<Fn>(fn), true, place);
}

}  // namespace rouse
