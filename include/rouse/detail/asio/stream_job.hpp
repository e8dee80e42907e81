// Runs one of the steps in stream_steps.hpp on a stream's strand, as an Asio operation.
#pragma once

#include <atomic>
#include <concepts>
#include <memory>
#include <mutex>
#include <tuple>
#include <utility>

#include <rouse/detail/asio/strand_executor.hpp>
#include <rouse/detail/coro/make_pooled.hpp>

namespace rouse::detail {

/// An `AsioStream` and its jobs share this. Any thread may close or destroy the `AsioStream` while the strand polls a
/// job, so `lock` guards the stream and the flag. A stream's calls never block.
template <class S>
struct SharedStream {
  explicit SharedStream(S&& from) : stream(std::forward<S>(from)) {}

  S stream;
  SpinLock lock;
  bool is_closed = false;
};

template <class S, class Step, class Handler>
class StreamJob final : public StrandJob {
 public:
  template <class From>
  StreamJob(std::shared_ptr<SharedStream<S>> shared, const StrandExecutor& strand, Step&& step, From&& handler)
      : shared_(std::move(shared)),
        step_(std::move(step)),
        handler_(std::forward<From>(handler)),
        executor_(
            net::prefer(net::get_associated_executor(handler_, strand), net::execution::outstanding_work.tracked)) {
    auto slot = net::get_associated_cancellation_slot(handler_);
    if (!slot.is_connected()) return;
    // The signal comes on the handler's executor, which need not be the strand, and may come after the job has ended.
    is_cancelled_ = make_pooled<std::atomic<bool>>();
    slot.assign([is_cancelled = is_cancelled_, waker = strand.strand().waker()](net::cancellation_type type) {
      if (type == net::cancellation_type::none) return;
      *is_cancelled = true;
      waker.wake_by_ref();
    });
  }

  bool poll(Context& cx, bool must_abort) override {
    auto answer = poll_step(cx, must_abort || (is_cancelled_ && *is_cancelled_));
    if (answer.is_pending()) return false;
    shared_.reset();  // The handler may expect that destroying the `AsioStream` closes the connection.
    if constexpr (std::same_as<Executor, StrandExecutor>) {
      // This saves moving the handler, which for a composed operation is large.
      if (executor_.strand().is_running_here()) {
        std::apply(std::move(handler_), answer.take());
        return true;
      }
    }
    executor_.execute([handler = std::move(handler_), results = answer.take()]() mutable {
      std::apply(std::move(handler), std::move(results));
    });
    return true;
  }

 private:
  using Executor = std::decay_t<typename net::prefer_result<net::associated_executor_t<Handler, StrandExecutor>,
                                                            net::execution::outstanding_work_t::tracked_t>::type>;

  auto poll_step(Context& cx, bool must_abort) -> Poll<decltype(std::declval<Step&>().abort())> {
    const std::lock_guard guard(shared_->lock);
    if (!must_abort && !shared_->is_closed) return step_.poll(shared_->stream, cx);
    auto results = step_.abort();
    // A closed stream will never flush what a write has left in its buffer.
    if (shared_->is_closed) std::get<AsioError>(results) = net::error::operation_aborted;
    return results;
  }

  std::shared_ptr<SharedStream<S>> shared_;
  Step step_;
  Handler handler_;
  Executor executor_;
  std::shared_ptr<std::atomic<bool>> is_cancelled_;  ///< Null if the handler cannot be cancelled.
};

/// The initiation of every operation of an `AsioStream`.
template <class S>
struct StreamInitiation {
  using executor_type = StrandExecutor;
  executor_type get_executor() const noexcept { return executor; }

  template <class Handler, class Step>
  void operator()(Handler&& handler, Step step) {
    using Job = StreamJob<S, Step, std::decay_t<Handler>>;
    executor.strand().post(
        std::make_unique<Job>(std::move(shared), executor, std::move(step), std::forward<Handler>(handler)));
  }

  std::shared_ptr<SharedStream<S>> shared;
  StrandExecutor executor;
};

}  // namespace rouse::detail
