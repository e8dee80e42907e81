// What a core measures about its polls, for histograms, traces and stall reports. While none is on, each hook is one
// load.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <memory>
#include <mutex>
#include <source_location>

#include <rouse/detail/core/spin_lock.hpp>
#include <rouse/detail/task/task_header.hpp>
#include <rouse/runtime/metrics.hpp>

#include "probe/counter.hpp"
#include "probe/trace_record.hpp"

namespace rouse::detail {

class Probe {
 public:
  explicit Probe(bool histograms)
      : modes_(histograms ? timing : 0), histograms_(histograms ? std::make_unique<Histograms>() : nullptr) {}

  // For the thread that has the core. That thread owns each task that it passes, or holds a reference to it.

  // These loads are relaxed, since it does no harm to notice a change a little late.
  bool is_on() const noexcept { return modes_.load(std::memory_order_relaxed) != 0; }
  bool is_dumping() const noexcept { return dumping_.load(std::memory_order_relaxed); }

  /// Calls `task.advance`, and measures it.
  bool advance(TaskHeader& task, Context& cx, bool cancelled) noexcept;

  void note_spawn(TaskHeader& task) noexcept {
    if (is_on()) [[unlikely]]
      record_spawn(task);
  }
  void note_wake(TaskHeader& task) noexcept {
    if (is_on()) [[unlikely]]
      record_wake(task);
  }
  /// Notes that the task whose poll has just ended is queued again.
  void note_requeue(TaskHeader& task) noexcept {
    if (is_on()) [[unlikely]]
      record_requeue(task);
  }
  void note(TraceRecord::Kind kind, std::uint64_t subject = 0, std::uint64_t number = 0) noexcept;
  /// The poll has ended, or goes on without the core.
  void forget_resumption() noexcept { resumed_at_.store(0, std::memory_order_release); }

  // For any thread. Only one thread at a time may call each of the first three.

  /// The first call makes the ring, which then lives as long as the probe.
  RecordRing& ring(std::size_t records);
  void set_tracing(bool on) noexcept { on ? modes_ |= tracing : modes_ &= ~tracing; }
  /// Asks the core to leave the tasks that yield open to inspection.
  void set_dumping(bool on) noexcept { dumping_ = on; }
  /// From now on, each poll first looks up where its task waits.
  void start_noting_resumptions() noexcept { modes_ |= resumptions; }
  /// Where the current poll has resumed its task. The acquire pairs with the release of each store, so a caller that
  /// gets the place of a later poll then finds that `CurrentPoll` has moved on.
  std::source_location resumed_at() const noexcept {
    return std::bit_cast<std::source_location>(resumed_at_.load(std::memory_order_acquire));
  }
  void add_histograms_to(Metrics& metrics) const;

 private:
  static constexpr unsigned timing = 1;
  static constexpr unsigned tracing = 2;
  static constexpr unsigned resumptions = 4;

  struct Buckets {
    void add(std::int64_t nanoseconds) noexcept;
    void add_to(std::optional<Histogram>& histogram) const;

    std::array<Counter, Histogram::bounded_buckets + 1> counts;
    Counter sum;
  };
  struct Histograms {
    Buckets poll_time;
    Buckets wake_delay;
  };

  // This load is not relaxed, because the store in set_tracing() also publishes the ring.
  bool is_tracing() const noexcept { return (modes_ & tracing) != 0; }
  bool advance_traced(TaskHeader& task, Context& cx, bool cancelled) noexcept;
  bool advance_timed(TaskHeader& task, Context& cx, bool cancelled) noexcept;
  void record_spawn(TaskHeader& task) noexcept;
  void time_wake(TaskHeader& task) noexcept;
  void record_wake(TaskHeader& task) noexcept;
  void record_requeue(TaskHeader& task) noexcept;
  void record_name(std::string_view name) noexcept;
  void record(const TraceRecord& record) noexcept;

  std::atomic<unsigned> modes_;
  std::atomic<std::uintptr_t> resumed_at_ = 0;
  std::atomic<bool> dumping_ = false;
  bool traced_yield_ = false;  ///< The record of the last poll also stands for the task's wake of itself.
  const std::unique_ptr<Histograms> histograms_;
  std::unique_ptr<RecordRing> ring_;
};

/// The probe that all outside threads share, under a lock.
class alignas(cache_line) SharedProbe {
 public:
  explicit SharedProbe(bool histograms) : probe(histograms) {}

  void note_spawn(TaskHeader& task) noexcept { note(&Probe::note_spawn, task); }
  void note_wake(TaskHeader& task) noexcept { note(&Probe::note_wake, task); }

  Probe probe;

 private:
  void note(void (Probe::*hook)(TaskHeader&), TaskHeader& task) noexcept {
    if (!probe.is_on()) return;
    const std::lock_guard guard(lock_);
    (probe.*hook)(task);
  }

  SpinLock lock_;
};

}  // namespace rouse::detail
