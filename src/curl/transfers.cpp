#include "curl/transfers.hpp"

#include <mutex>
#include <source_location>
#include <utility>

#include <rouse/detail/task/task_cell.hpp>
#include <rouse/time/sleep.hpp>

#include "core/leak_checker.hpp"
#include "io/descriptor.hpp"
#include "thread/per_process.hpp"

namespace rouse::detail {

using Stage = CurlTransfer::Stage;

/// The future of the driver's task. Each poll is one turn, so other tasks run between two batches of events.
class CurlTransfers::Driver {
 public:
  Driver(std::shared_ptr<CurlTransfers> shared, std::shared_ptr<AsyncFd> events) noexcept
      : shared_(std::move(shared)), events_(std::move(events)) {}
  Driver(Driver&&) noexcept = default;

  /// A shutdown cancels the driver like any task, but a shielded transfer has to go on. So every transfer is woken, and
  /// one that is still polled spawns another driver.
  ~Driver() {
    if (!shared_) return;
    Locked locked(shared_->lock_);
    if (shared_->events_ != events_) return;
    shared_->dismiss_driver(locked);
    for (const auto& [easy, transfer] : shared_->transfers_) transfer->waker.wake(locked);
  }

  /// The task is not counted towards `max_tasks`, since the tasks that fill that limit may all be waiting for it. It is
  /// in the default group, since it works for all groups. During a shutdown it ends with the last transfer.
  void spawn(Scheduler& home) && {
    OwnedExtras name("curl");
    TaskHeader& task = *new TaskCell<Driver>(home, std::source_location::current(), std::move(*this));
    task.set_name(std::move(name));
    task.choose_group(0);
    task.exempt_from_shutdown = home.is_cancelling();
    home.start(task);
    task.drop_handle();
  }

  Poll<void> poll(Context& cx) {
    {
      Locked locked(shared_->lock_);
      if (shared_->events_ != events_) return ready;
      shared_->driver_.set(cx.waker(), locked);
      if (shared_->owner_ != std::thread::id()) return pending;
      shared_->owner_ = std::this_thread::get_id();
    }
    timer_.reset(shared_->take_turn(std::exchange(failure_, {})));

    readable_ = events_->readable();
    Poll<Result<void>> readable = readable_.poll(cx);
    if (readable.is_ready()) failure_ = readable.take().error();
    if (readable.is_ready() || timer_.poll(cx).is_ready()) cx.waker().wake_by_ref();
    return pending;
  }

  void describe(Inspector& inspector) const { inspector.waits_for("libcurl's sockets and timer"); }

 private:
  std::shared_ptr<CurlTransfers> shared_;
  std::shared_ptr<AsyncFd> events_;
  Task<Result<void>> readable_;
  Sleep timer_ = sleep_until(Clock::time_point::max());
  std::error_code failure_;  ///< Why the driver could not wait for events.
};

CurlTransfers::CurlTransfers(const std::vector<CurlOption>& options)
    : fork_generation_(fork_generation()), multi_(std::make_unique<CurlMulti>(options)) {}

void CurlTransfers::close() noexcept {
  if (belongs_to_this_process()) {
    std::unique_lock guard(lock_);
    const bool is_idle = transfers_.empty();
    guard.unlock();
    if (is_idle) return multi_.reset();
  }
  leaked_ = shared_from_this();
  if (__lsan_ignore_object != nullptr) __lsan_ignore_object(this);
}

std::shared_ptr<CurlTransfer> CurlTransfers::start(CURL* easy) {
  refuse_in_simulation("Curl");
  if (!belongs_to_this_process()) throw_usage_error("this Curl was made before a fork(): make another in the child");
  if (is_owner()) throw_usage_error("Curl::perform() was polled inside a callback of libcurl: spawn it instead");
  const Scheduler& here = current_scheduler("Curl::perform()");
  auto transfer = std::make_shared<CurlTransfer>(easy);

  Locked locked(lock_);
  if (events_ && home_ != &here) {
    throw_usage_error("this Curl has transfers of another runtime under way: make a Curl for each runtime");
  }
  if (!transfers_.try_emplace(easy, transfer).second) {
    throw_usage_error("Curl::perform() was given a handle that it is performing already: use one for each transfer");
  }
  requests_.push_back(*transfer);
  driver_.wake(locked);
  return transfer;
}

bool CurlTransfers::poll(CurlTransfer& transfer, const Waker& waker) {
  Scheduler* here = nullptr;
  std::shared_ptr<AsyncFd> events;
  {
    Locked locked(lock_);
    if (transfer.stage == Stage::over) return true;
    transfer.waker.set(waker, locked);
    if (events_) return false;
    home_ = here = &current_scheduler("Curl::perform()");
    events_ = events = std::make_shared<AsyncFd>(multi_->descriptor());
  }
  Driver(shared_from_this(), std::move(events)).spawn(*here);
  return false;
}

bool CurlTransfers::cancel(CurlTransfer& transfer, const Waker& waker) noexcept {
  {
    Locked locked(lock_);
    if (transfer.stage == Stage::over) return true;
    end(transfer, std::nullopt);
    if (owner_ != std::thread::id()) {
      transfer.waker.set(waker, locked);
      return false;
    }
    transfer.waker.clear(locked);
    owner_ = std::this_thread::get_id();
  }
  leave(true);
  return true;
}

void CurlTransfers::resume(CURL* easy) noexcept {
  if (!belongs_to_this_process()) return;
  Locked locked(lock_);
  const auto found = transfers_.find(easy);
  if (found == transfers_.end() || found->second->stage != Stage::running || found->second->is_linked()) return;
  requests_.push_back(*found->second);
  driver_.wake(locked);
}

bool CurlTransfers::is_owner() noexcept {
  const std::lock_guard guard(lock_);
  return owner_ == std::this_thread::get_id();
}

bool CurlTransfers::belongs_to_this_process() const noexcept { return fork_generation_ == fork_generation(); }

Clock::time_point CurlTransfers::take_turn(std::error_code failure) noexcept {
  for (int count = 0; count < CurlMulti::batch_size && !failure; ++count) {
    CurlTransfer* transfer = next_request();
    if (transfer == nullptr) break;
    const std::error_code error = transfer->is_added ? multi_->resume(transfer->easy) : multi_->add(transfer->easy);
    if (error) {
      const std::lock_guard guard(lock_);
      end(*transfer, error);
    } else {
      transfer->is_added = true;
    }
  }
  if (!failure) failure = multi_->run();

  // Each removal searches libcurl's unread messages, so all of them are read first.
  while (const std::optional<CurlMulti::Finished> finished = multi_->next_finished()) {
    const std::lock_guard guard(lock_);
    if (const auto found = transfers_.find(finished->easy); found != transfers_.end())
      end(*found->second, finished->error);
  }
  if (failure) {
    const std::lock_guard guard(lock_);
    for (const auto& [easy, transfer] : transfers_) end(*transfer, failure);
  }
  return leave(false);
}

CurlTransfer* CurlTransfers::next_request() noexcept {
  const std::lock_guard guard(lock_);
  return requests_.pop_front();
}

// Transfers become over in the same critical section that gives up the ownership. So whoever sees the last one over may
// call `close`.
Clock::time_point CurlTransfers::leave(bool wakes_driver) noexcept {
  for (List<CurlTransfer> removed;;) {
    CurlTransfer* transfer = nullptr;
    {
      Locked locked(lock_);
      transfer = ending_.pop_front();
      if (transfer == nullptr) {
        removed.unlink_all([&](CurlTransfer& over) {
          over.stage = Stage::over;
          over.waker.wake(locked);
          transfers_.erase(transfers_.find(over.easy));
        });
        owner_ = {};
        if (transfers_.empty()) dismiss_driver(locked);
        if (wakes_driver) driver_.wake(locked);
        return requests_.is_empty() ? multi_->deadline() : Clock::time_point();
      }
    }
    if (transfer->is_added) multi_->remove(transfer->easy);
    removed.push_back(*transfer);
  }
}

// A transfer that finishes after it was cancelled, but before it is removed, keeps its result.
void CurlTransfers::end(CurlTransfer& transfer, std::optional<std::error_code> outcome) noexcept {
  if (outcome && !transfer.result) transfer.result = *outcome ? Result<void>(*outcome) : Result<void>();
  if (std::exchange(transfer.stage, Stage::ending) == Stage::ending) return;
  if (transfer.is_linked()) requests_.remove(transfer);
  ending_.push_back(transfer);
}

// The descriptor leaves the reactor now, since the next driver may register it before this driver has ended.
void CurlTransfers::dismiss_driver(Locked& locked) noexcept {
  if (events_) std::exchange(events_, nullptr)->close();
  driver_.wake(locked);
}

}  // namespace rouse::detail
