// The driver for sockets and other descriptors: one edge-triggered epoll set for each runtime.
//
// `scheduler/driver.hpp` says who may call the functions of `Driver`. Only a task calls `add`; any thread may
// `watch` or `remove`.
//
// A descriptor is added when it is first polled, but enters the epoll set only when a call has to wait. So a short
// connection whose calls never wait costs no `epoll_ctl`.
#pragma once

#include <sys/epoll.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include <rouse/core/result.hpp>
#include <rouse/detail/core/list.hpp>
#include <rouse/detail/core/spin_lock.hpp>

#include "io/readiness.hpp"
#include "io/system.hpp"
#include "scheduler/driver.hpp"

namespace rouse::detail {

class Ring;

/// The events that epoll reports for a descriptor. Each value includes those before it. Most sockets never wait to
/// write, and asking for that would give each of them one useless event.
enum class Interest : unsigned char { nothing, reading, reading_and_writing };

/// A descriptor's entry in a reactor.
struct Registration : ListLinks<Registration> {
  /// Keeps the descriptor's object, and so this entry, alive for as long as an event may point to it.
  std::shared_ptr<Readiness> target;
  std::atomic<Interest> interest = Interest::nothing;
};

/// The cores poll the reactor themselves, so an event puts its task straight in a local queue.
class Reactor final : public Driver {
 public:
  /// The reactor of the calling worker's runtime, which the first call makes. Throws `UsageError` outside a runtime.
  static Result<std::shared_ptr<Reactor>> current();
  static Result<std::shared_ptr<Driver>> make(std::size_t rings);
  /// The ring of the calling thread's core, which the first call opens. Null if file calls must use the blocking pool.
  static std::shared_ptr<Ring> ring_of_this_core();

  Reactor(OwnedFd epoll, OwnedFd eventfd, std::size_t rings);

  void add(Registration& entry, std::shared_ptr<Readiness> target) noexcept;
  /// Raises the entry's interest. If `fd` is ready already, an event follows. The calls for one entry must not overlap.
  Result<void> watch(int fd, Registration& entry, Readiness& target, Interest interest) noexcept;
  /// Call this before closing `fd`. The caller holds a reference of its own to the entry.
  void remove(int fd, Registration& entry) noexcept;
  /// False in the child of a `fork()`, which shares the epoll set with its parent and must leave it alone.
  bool belongs_to_this_process() const noexcept;
  /// The epoll descriptor, for a host's loop to wait on in place of `park`. Call this before the first `poll`.
  int lend_to_host() noexcept;

  void poll() noexcept override;
  void park(WakeTime deadline) noexcept override;
  void unpark() noexcept override;
  void add_to(Metrics& metrics) const noexcept override;
  void stop() noexcept override;

 private:
  /// This is enough that the system call costs little for each event, and few enough that their tasks run while the
  /// data is cached.
  static constexpr std::size_t events_per_call = 256;

  void fetch_events(int timeout_ms) noexcept;
  void free_retired() noexcept;
  std::shared_ptr<const OwnedFd> share_epoll() const noexcept;

  /// Null once the reactor has stopped. A thread that changes the set holds a copy instead of the lock.
  std::shared_ptr<const OwnedFd> epoll_;
  std::optional<OwnedFd> eventfd_;  ///< `unpark` writes to it. Each write is an edge, so it is never read.
  const unsigned fork_generation_;
  bool has_host_ = false;
  std::vector<std::shared_ptr<Ring>> rings_;  ///< One for each core, or none. The vector never changes.

  // These two belong to the core that holds the driver lock.
  std::size_t fetched_ = 0;  ///< How many events wait in `events_` for their wakers to be called.
  std::array<epoll_event, events_per_call> events_{};

  /// Guards the lists, and the closing of the two descriptors.
  mutable SpinLock lock_;
  List<Registration> active_;
  std::size_t active_count_ = 0;
  /// Entries that were removed, but that a fetched event may still point to. The next `fetch_events` frees them.
  List<Registration> retired_;
  std::atomic<std::size_t> retired_count_ = 0;
};

}  // namespace rouse::detail
