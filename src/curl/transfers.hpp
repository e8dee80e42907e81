// The state that a `Curl`, its futures and its driver share.
//
// The driver is a task that runs libcurl for all transfers. It is spawned for the first transfer and dismissed with the
// last, so an idle `Curl` has no task and belongs to no runtime.
//
// `lock_` guards the bookkeeping, and is never held during a call of libcurl. Such calls are made only by the owner,
// which is the thread named in `owner_`. The driver is the owner for one turn at a time. Whoever cancels a transfer
// becomes the owner if there is none, so a cancellation needs no driver. Nobody waits to become the owner: the work is
// queued, and an owner that leaves removes every transfer in `ending_`, and wakes the driver for the rest.
#pragma once

#include <memory>
#include <optional>
#include <thread>
#include <unordered_map>
#include <vector>

#include <rouse/detail/core/list.hpp>
#include <rouse/detail/sync/waker_slot.hpp>
#include <rouse/detail/task/scheduler.hpp>
#include <rouse/io/async_fd.hpp>

#include "curl/multi.hpp"

namespace rouse::detail {

struct CurlTransfer : ListLinks<CurlTransfer> {
  enum class Stage {
    running,  ///< The transfer is in `requests_` if it has to be added or resumed.
    ending,   ///< The transfer is in `ending_`, or the owner is removing it.
    over,     ///< libcurl has let go of the handle, and no field changes any more.
  };

  explicit CurlTransfer(CURL* handle) noexcept : easy(handle) {}

  CURL* const easy;
  Stage stage = Stage::running;
  std::optional<Result<void>> result;  ///< A transfer that was cancelled in time has none.
  WakerSlot waker;
  bool is_added = false;  ///< Only the owner uses this field.
};

class CurlTransfers : public std::enable_shared_from_this<CurlTransfers> {
 public:
  explicit CurlTransfers(const std::vector<CurlOption>& options);

  /// Closes the connections, once no future is left. Without transfers there is no owner, and no driver will be one
  /// again. In the child of a `fork()`, or if an `exit()` has abandoned a transfer, this object is leaked instead.
  void close() noexcept;

  /// Queues a new transfer, which `poll` must follow. Throws `UsageError` as `Curl::perform` says.
  std::shared_ptr<CurlTransfer> start(CURL* easy);
  /// Returns true if the transfer is over. Otherwise it keeps the waker, and spawns a driver if there is none.
  bool poll(CurlTransfer& transfer, const Waker& waker);
  /// Returns true if the transfer is over. Otherwise the owner will call the waker.
  bool cancel(CurlTransfer& transfer, const Waker& waker) noexcept;
  void resume(CURL* easy) noexcept;

  /// True inside one of the callbacks.
  bool is_owner() noexcept;
  /// The child of a `fork()` shares the sockets and the epoll set with its parent, and must leave them alone.
  bool belongs_to_this_process() const noexcept;

 private:
  class Driver;

  /// Runs libcurl once. If `failure` is an error, every transfer fails with it instead. The caller is the owner.
  Clock::time_point take_turn(std::error_code failure) noexcept;
  CurlTransfer* next_request() noexcept;
  /// Removes the ending transfers and gives up the ownership. Returns the time at which the next turn is due.
  Clock::time_point leave(bool wakes_driver) noexcept;

  // These two are called with the lock held.
  void end(CurlTransfer& transfer, std::optional<std::error_code> outcome) noexcept;
  void dismiss_driver(Locked& locked) noexcept;

  const unsigned fork_generation_;
  std::unique_ptr<CurlMulti> multi_;
  std::shared_ptr<CurlTransfers> leaked_;  ///< This object itself, if `close` has leaked it.

  SpinLock lock_;
  std::thread::id owner_;
  /// Every transfer that is not over. The handle's own `CURLOPT_PRIVATE` belongs to the user.
  std::unordered_map<CURL*, std::shared_ptr<CurlTransfer>> transfers_;
  List<CurlTransfer> requests_;
  List<CurlTransfer> ending_;
  /// What the present driver waits for, or null if there is no driver. A driver whose own pointer differs
  /// from this one has been dismissed.
  std::shared_ptr<AsyncFd> events_;
  const Scheduler* home_ = nullptr;  ///< The present driver's scheduler.
  WakerSlot driver_;
};

}  // namespace rouse::detail
