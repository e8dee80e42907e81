#pragma once

#include <sys/epoll.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>

#include <rouse/core/result.hpp>
#include <rouse/detail/core/list.hpp>

#include "io/readiness.hpp"
#include "io/system.hpp"
#include "scheduler/driver.hpp"

namespace rouse::detail {

/// A descriptor's entry in a reactor.
struct Registration : ListLinks<Registration> {
  /// Keeps the descriptor's object, and so this entry, alive for as long as an event may point to it.
  std::shared_ptr<Readiness> target;
};

/// A runtime's edge-triggered epoll set. The workers poll it themselves, so an event goes straight to a run queue.
class Reactor final : public Driver {
 public:
  /// That of the current worker's runtime, made on first use. Throws `UsageError` outside a runtime.
  static Result<std::shared_ptr<Reactor>> current();

  Reactor(OwnedFd epoll, OwnedFd bell) noexcept;

  Result<void> add(int fd, Registration& entry, std::shared_ptr<Readiness> target);
  /// Call this before closing `fd`. The caller holds a reference of its own to the entry.
  void remove(int fd, Registration& entry) noexcept;
  /// False in the child of a `fork()`, which shares the epoll set with its parent and must leave it alone.
  bool belongs_to_this_process() const noexcept;

  void collect(bool wait) noexcept override;
  void deliver() noexcept override;
  void interrupt() noexcept override;
  std::size_t sources() const noexcept override;
  void stop() noexcept override;

 private:
  /// Enough that the system call costs little for each event, and few enough that their tasks run while still warm.
  static constexpr std::size_t events_per_call = 256;

  static Result<std::shared_ptr<Driver>> make();
  void free_retired() noexcept;

  std::optional<OwnedFd> epoll_;
  std::optional<OwnedFd> bell_;  ///< An eventfd. Each write is an edge, so it is never read.
  const unsigned fork_generation_;

  // The seat holder's.
  std::size_t collected_ = 0;
  std::array<epoll_event, events_per_call> events_{};

  /// Guards the lists, and the closing of the two descriptors. The kernel serialises changes to a set in any case.
  mutable std::mutex mutex_;
  List<Registration> active_;
  std::size_t active_count_ = 0;
  /// Removed, but perhaps still named by an event that has been collected. The next `collect` frees them.
  List<Registration> retired_;
  std::atomic<std::size_t> retired_count_ = 0;
};

}  // namespace rouse::detail
