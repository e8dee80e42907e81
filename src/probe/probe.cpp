#include "probe/probe.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "thread/tls_context.hpp"
#include "time/timer_thread.hpp"

namespace rouse::detail {
namespace {

using Kind = TraceRecord::Kind;

std::int64_t nanoseconds_now() noexcept { return system_time().time_since_epoch().count(); }

/// A task that has blocked in place may end its poll while another thread has the core, and so this probe.
bool has_lost_core() noexcept { return tls_context.services.core == nullptr; }

/// Finds the innermost `co_await` or `wait` at which a task is suspended, outside any branches.
class InnermostAwait final : public Inspector {
 public:
  explicit InnermostAwait(const TaskHeader& task) noexcept : Inspector(true) {
    try {
      task.describe(*this);
    } catch (...) {  // NOLINT(bugprone-empty-catch): if a user's `describe` throws, an outer await will do
    }
  }

  void frame(std::string_view, std::source_location line) override {
    if (depth_ == 0) place = line;
  }
  void waits_for(std::string_view) override {}
  void enter_branch() override { ++depth_; }
  void leave_branch() override { --depth_; }

  std::source_location place;

 private:
  int depth_ = 0;
};

}  // namespace

bool Probe::advance(TaskHeader& task, Context& cx, bool cancelled) noexcept {
  if ((modes_.load(std::memory_order_relaxed) & resumptions) == 0) return advance_traced(task, cx, cancelled);
  resumed_at_.store(std::bit_cast<std::uintptr_t>(InnermostAwait(task).place), std::memory_order_release);
  const bool has_ended = advance_traced(task, cx, cancelled);
  if (!has_lost_core()) forget_resumption();
  return has_ended;
}

bool Probe::advance_traced(TaskHeader& task, Context& cx, bool cancelled) noexcept {
  if (!is_tracing()) return advance_timed(task, cx, cancelled);
  const std::uint64_t begin = trace_clock();
  const bool has_ended = advance_timed(task, cx, cancelled);
  if (has_lost_core()) return has_ended;
  const std::uint64_t end = trace_clock();
  traced_yield_ = !has_ended && cx.poll_state()->woke_self;
  if (task.is_named) record_name(task.name());
  record(TraceRecord{.kind = traced_yield_ ? Kind::yield : Kind::poll,
                     .subject = std::bit_cast<std::uintptr_t>(&task),
                     .time = begin,
                     .number = task.id(),
                     .end = end,
                     .spawned_at = std::bit_cast<std::uintptr_t>(task.spawned_at),
                     .group = task.state.group()});
  return has_ended;
}

[[gnu::always_inline]] inline bool Probe::advance_timed(TaskHeader& task, Context& cx, bool cancelled) noexcept {
  if (!histograms_) return task.advance(cx, cancelled);
  const std::int64_t begin = nanoseconds_now();
  if (const std::int64_t woken = task.take_wake_time(); woken != 0) histograms_->wake_delay.add(begin - woken);
  const bool has_ended = task.advance(cx, cancelled);
  if (!has_lost_core()) histograms_->poll_time.add(nanoseconds_now() - begin);
  return has_ended;
}

void Probe::record_spawn(TaskHeader& task) noexcept {
  if (histograms_) task.make_room_for_wake_time();
  record_wake(task);
}

void Probe::time_wake(TaskHeader& task) noexcept {
  if (histograms_) task.note_wake_time(nanoseconds_now());
}

void Probe::record_wake(TaskHeader& task) noexcept {
  time_wake(task);
  note(Kind::wake, std::bit_cast<std::uintptr_t>(&task));
}

void Probe::record_requeue(TaskHeader& task) noexcept {
  std::exchange(traced_yield_, false) ? time_wake(task) : record_wake(task);
}

void Probe::note(Kind kind, std::uint64_t subject, std::uint64_t number) noexcept {
  if (is_tracing()) record(TraceRecord{.kind = kind, .subject = subject, .time = trace_clock(), .number = number});
}

void Probe::record_name(std::string_view name) noexcept {
  for (name = name.substr(0, TraceRecord::longest_name); !name.empty();) {
    const std::size_t size = std::min(name.size(), TraceRecord::name_piece);
    auto words = TraceRecord{.kind = Kind::name, .subject = size, .time = 0}.words();
    std::memcpy(&words[1], name.data(), size);
    ring_->push(words);
    name.remove_prefix(size);
  }
}

[[gnu::always_inline]] inline void Probe::record(const TraceRecord& record) noexcept { ring_->push(record.words()); }

RecordRing& Probe::ring(std::size_t records) {
  if (!ring_) ring_ = std::make_unique<RecordRing>(records);
  return *ring_;
}

void Probe::add_histograms_to(Metrics& metrics) const {
  if (!histograms_) return;
  histograms_->poll_time.add_to(metrics.poll_time);
  histograms_->wake_delay.add_to(metrics.wake_delay);
}

void Probe::Buckets::add(std::int64_t nanoseconds) noexcept {
  const auto length = static_cast<std::uint64_t>(std::max<std::int64_t>(nanoseconds, 1));
  const std::size_t bucket = std::bit_width((length - 1) / Histogram::bound(0).count());
  counts[std::min(bucket, Histogram::bounded_buckets)].add();
  sum.add(length);
}

void Probe::Buckets::add_to(std::optional<Histogram>& histogram) const {
  if (!histogram) histogram.emplace();
  for (std::size_t bucket = 0; bucket < counts.size(); ++bucket) histogram->counts[bucket] += counts[bucket].get();
  histogram->sum += std::chrono::nanoseconds(sum.get());
}

}  // namespace rouse::detail
