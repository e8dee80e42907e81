// A child process, which is signalled, awaited and reaped through its pidfd. Unlike an id, a pidfd never comes to mean
// another process.
//
// A `Process` and the futures of its `wait` share one `Child`, on any threads. `mutex_` guards `outcome_`. The other
// fields are set by `start`, before a user can see the child, and never change afterwards.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include <rouse/io/process.hpp>

#include "io/process/launch.hpp"
#include "io/system_descriptor.hpp"
#include "thread/per_process.hpp"

namespace rouse::detail {

class Child {
 public:
  Child() = default;
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  /// Calls `launch`, and opens the pidfd. If this function throws, the child may be running all the same.
  Result<void> start(const Command& command, const ProcessOptions& options, const ChildStreams& streams);
  /// Returns true if the child was still running. The caller must then call `reap_in_place`.
  bool kill_unless_ended() noexcept;
  /// Blocks until the child has ended, and reaps it.
  void reap_in_place() noexcept;

  Result<void> kill(int signal) const noexcept;
  static Task<Result<ExitStatus>> wait(std::shared_ptr<Child> child);
  pid_t id() const noexcept { return id_; }

 private:
  class Wait;

  Result<void> open_pidfd() noexcept;
  /// Reaps the child if it has ended, and returns whether `outcome_` is set.
  bool try_reap() noexcept;
  std::optional<Result<ExitStatus>> outcome() const noexcept;

  const unsigned fork_generation_ = fork_generation();
  pid_t id_ = 0;
  OwnedFd pidfd_{-1};  ///< Not open if the child was reaped elsewhere before the pidfd could be opened.
  std::shared_ptr<SystemDescriptor> watcher_;  ///< Borrows `pidfd_`, which becomes readable when the child ends.

  mutable std::mutex mutex_;
  std::optional<Result<ExitStatus>> outcome_;
};

}  // namespace rouse::detail
