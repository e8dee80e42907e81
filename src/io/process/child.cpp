#include "io/process/child.hpp"

#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <utility>

namespace rouse::detail {
namespace {

// glibc has `P_PIDFD`, and wrappers for the pidfd calls, only from version 2.36.
constexpr auto by_pidfd = static_cast<idtype_t>(3);

Result<OwnedFd> pidfd_of(pid_t id) noexcept {
  return own_above_standard(static_cast<int>(syscall(SYS_pidfd_open, id, 0)));
}

/// Calls waitid(2) for a child's exit. `si_pid` is 0 if the child is still running.
Result<siginfo_t> wait_for_exit(idtype_t type, int id, int flags) noexcept {
  siginfo_t info{};
  if (TEMP_FAILURE_RETRY(waitid(type, static_cast<id_t>(id), &info, WEXITED | flags)) == 0) return info;
  if (errno == ECHILD) return Errc::reaped_elsewhere;
  return last_error();
}

}  // namespace

class Child::Wait {
 public:
  explicit Wait(Child& child) noexcept : child_(child), access_(child.watcher_, Direction::in) {}

  Poll<Result<ExitStatus>> poll(Context& cx) {
    // A child that has been reaped needs no reactor, so its status outlives the runtime.
    if (const auto known = child_.outcome()) return cx.spend_budget() ? Poll<Result<ExitStatus>>(*known) : pending;
    Poll<Result<std::size_t>> reaped = access_.descriptor().attempt(
        Direction::in, access_.waiter, cx, [&] { return Raw{child_.try_reap() ? 0 : -EAGAIN}; });
    if (reaped.is_pending()) return pending;
    return reaped.take().and_then([&](std::size_t) { return *child_.outcome(); });
  }

  void describe(Inspector& inspector) const { inspector.waits_for("a child process"); }

 private:
  Child& child_;
  Access access_;
};

Task<Result<ExitStatus>> Child::wait(std::shared_ptr<Child> child) {
  refuse_in_simulation("a child process");
  co_return co_await Wait(*child);
}

Child::~Child() {
  if (watcher_) watcher_->close();
}

Result<void> Child::start(const Command& command, const ProcessOptions& options, const ChildStreams& streams) {
  {
    // If pidfds are refused, or no descriptor is left for one, the call must fail before the program has run.
    const Result<OwnedFd> reserved = pidfd_of(getpid());
    if (!reserved) return reserved.error();
    const Result<pid_t> launched = launch(command, options, streams);
    if (!launched) return launched.error();
    id_ = *launched;
  }
  if (const Result<void> opened = open_pidfd(); !opened) return opened;
  if (pidfd_.is_open()) watcher_ = std::make_shared<SystemDescriptor>(pidfd_.get());
  return {};
}

// The id is the child's until the child is reaped, which a host that ignores SIGCHLD or calls wait(2) may have done
// already. waitid(2) answers only for a child of this process, so it notices a stranger that has been given the id.
Result<void> Child::open_pidfd() noexcept {
  Result<OwnedFd> opened = pidfd_of(id_);
  if (const Result<siginfo_t> found = wait_for_exit(P_PID, id_, WNOHANG | WNOWAIT); !found) {
    outcome_ = found.error();
    return {};
  }
  if (opened) {
    pidfd_ = *std::move(opened);
    return {};
  }
  // Another thread has taken the reserved descriptor, or the kernel is out of memory.
  ::kill(id_, SIGKILL);
  static_cast<void>(block_in_place_or_here([&] { return wait_for_exit(P_PID, id_, 0); }));
  return opened.error();
}

bool Child::try_reap() noexcept {
  const std::lock_guard guard(mutex_);
  if (outcome_) return true;
  const Result<siginfo_t> found = wait_for_exit(by_pidfd, pidfd_.get(), WNOHANG);
  if (found && found->si_pid == 0) return false;
  outcome_ = found.transform([](const siginfo_t& end) { return ExitStatus(end.si_status, end.si_code != CLD_EXITED); });
  return true;
}

std::optional<Result<ExitStatus>> Child::outcome() const noexcept {
  const std::lock_guard guard(mutex_);
  return outcome_;
}

Result<void> Child::kill(int signal) const noexcept {
  if (!pidfd_.is_open() || syscall(SYS_pidfd_send_signal, pidfd_.get(), signal, nullptr, 0) == 0) return {};
  return errno == ESRCH ? Result<void>() : last_error();
}

bool Child::kill_unless_ended() noexcept {
  // After a fork(), the child process still belongs to the parent, and `mutex_` may be locked for good.
  if (!pidfd_.is_open() || fork_generation_ != fork_generation() || try_reap()) return false;
  static_cast<void>(kill(SIGKILL));  // A child that has become another user's cannot be killed, and is waited for.
  return true;
}

void Child::reap_in_place() noexcept {
  block_in_place_or_here([&] {
    while (!try_reap()) {
      fcntl(pidfd_.get(), F_SETFL, 0);  // waitid(2) does not wait for a pidfd that `watcher_` has made non-blocking.
      static_cast<void>(wait_for_exit(by_pidfd, pidfd_.get(), WNOWAIT));
    }
  });
}

}  // namespace rouse::detail
