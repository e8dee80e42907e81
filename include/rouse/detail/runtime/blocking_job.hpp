#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include <rouse/detail/core/list.hpp>
#include <rouse/detail/core/outcome.hpp>
#include <rouse/detail/coro/make_pooled.hpp>
#include <rouse/detail/sync/latch.hpp>
#include <rouse/detail/thread/drain_guard.hpp>
#include <rouse/runtime/unhandled.hpp>

namespace rouse::detail {

class BlockingQueue;

/// One blocking call, which its future and its queue share. A job is submitted once. Then it is either withdrawn from
/// the queue, or taken from the queue and run, after which `done` opens.
///
/// The queue's lock guards the list links and `while_queued`. The thread that runs the job owns the callable and the
/// outcome until it opens `done`.
class BlockingJob : public ListLinks<BlockingJob> {
 public:
  /// Makes the call, and destroys the callable.
  virtual void run() noexcept = 0;
  /// Tells whoever waits that the job has run.
  virtual void finish() noexcept { done.open(); }

  /// Pushes the job to `queue`, or else to the current runtime's queue, or else to the process's. Throws
  /// `std::system_error` if the queue needs a thread and cannot start one.
  static void submit(const std::shared_ptr<BlockingJob>& job, std::shared_ptr<BlockingQueue> queue = nullptr);
  /// Takes a submitted job out of its queue. Returns false if the job has left the queue already.
  bool withdraw() noexcept;

  const bool may_be_abandoned;
  /// A simulation runs most jobs in one step, but a job on files has to wait for the disk between its system calls.
  bool uses_files = false;
  Latch done;
  /// The queue's reference, which keeps the job alive while it is queued.
  std::shared_ptr<BlockingJob> while_queued;

 protected:
  BlockingJob(bool may_abandon, std::source_location place) noexcept : may_be_abandoned(may_abandon), place_(place) {}
  ~BlockingJob() = default;

  /// Gives an exception that no future has taken to the handler of the runtime that the job was submitted to.
  void report_unclaimed(std::exception_ptr exception) const noexcept;

 private:
  std::shared_ptr<BlockingQueue> queue_;
  std::shared_ptr<const ExceptionHandler> handler_;
  std::source_location place_;
};

/// Runs blocking calls. The blocking pool, the simulation and a ring of io_uring implement this interface.
class BlockingQueue {
 public:
  virtual void push(const std::shared_ptr<BlockingJob>& job) = 0;
  /// Returns false if the job has left the queue already. The caller must hold a reference to the job.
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

/// The future of `spawn_blocking`.
template <class Fn, bool miscompiled>
class [[nodiscard("a blocking call does not start until it is awaited or spawned")]] Blocking {
  using Job = BlockingJobOf<Fn>;
  using Output = typename Job::Output;

 public:
  static constexpr bool from_miscompiled_closure = miscompiled;

  template <class Callable>
  Blocking(Callable&& fn, bool may_abandon, std::source_location place, bool uses_files = false)
      : job_(make_pooled<Job>(std::forward<Callable>(fn), may_abandon, place)) {
    job_->uses_files = uses_files;
  }
  Blocking(Blocking&&) noexcept = default;
  ~Blocking() { detail::drain_if_under_way(*this); }

  Poll<Output> poll(Context& cx) {
    if (!job_) throw_usage_error("spawn_blocking's future was polled again after it had finished");
    if (!submitted_) {
      BlockingJob::submit(job_);
      submitted_ = true;
      if (!job_->may_be_abandoned) under_way_.open();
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

  Undrained undrained_part() noexcept {
    if (job_ && submitted_ && job_->withdraw()) finish();
    return under_way_.undrained_part("blocking call");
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

}  // namespace rouse::detail
