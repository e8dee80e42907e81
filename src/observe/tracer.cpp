#include "observe/tracer.hpp"

#include <algorithm>
#include <bit>
#include <unordered_map>
#include <utility>

#include "observe/inspection.hpp"
#include "scheduler/shared.hpp"
#include "task/group_table.hpp"

namespace rouse::detail {
namespace {

class TraceDecoder {
 public:
  /// The trace's clock is measured against the system's, over the length of the trace.
  TraceDecoder(std::size_t workers, std::uint64_t first_tick, std::uint64_t last_tick, Trace::Time length)
      : first_tick_(first_tick),
        tick_length_(static_cast<double>(length.count()) / std::max(static_cast<double>(last_tick - first_tick), 1.0)),
        length_(length) {
    trace_.workers = workers;
  }

  void add(std::size_t probe, const std::vector<RecordRing::Record>& records, std::uint64_t written,
           const std::optional<TaskLabel>& unfinished, GroupIndex unfinished_group) {
    trace_.overwritten += written - records.size();
    std::string name;
    std::optional<Trace::Time> parked_since;
    // If no record is lost, a worker whose first record is an unpark was parked from the start.
    if (written == records.size()) parked_since = Trace::Time();
    bool is_parked = probe < trace_.workers && written == 0 && !unfinished;
    Trace::Time latest{};

    for (const RecordRing::Record& words : records) {
      const auto record = TraceRecord::from(words);
      Trace::Time time = time_of(record.time);
      switch (record.kind) {
        case TraceRecord::Kind::name:
          name.append(reinterpret_cast<const char*>(&words[1]), record.subject);
          break;
        case TraceRecord::Kind::yield:
          wakes_.push_back({record.subject, {time_of(record.end), probe}});
          [[fallthrough]];
        case TraceRecord::Kind::poll:
          // The core may have run other polls while this one blocked in place, and the slices of a track must nest.
          time = std::max(time, latest);
          latest = std::max(time, time_of(record.end));
          polls_.push_back({record.subject,
                            {probe,
                             time,
                             latest,
                             record.number,
                             std::exchange(name, {}),
                             std::bit_cast<std::source_location>(std::uintptr_t{record.spawned_at}),
                             {},
                             record.group}});
          break;
        case TraceRecord::Kind::wake:
          wakes_.push_back({record.subject, {time, probe < trace_.workers ? std::optional(probe) : std::nullopt}});
          break;
        case TraceRecord::Kind::steal:
          trace_.steals.push_back({probe, time, record.subject, record.number});
          break;
        case TraceRecord::Kind::park:
          parked_since = time;
          break;
        case TraceRecord::Kind::unpark:
          if (parked_since) trace_.parks.push_back({probe, *parked_since, time});
          latest = time;
          break;
      }
      is_parked = record.kind == TraceRecord::Kind::park;
    }
    if (unfinished) {
      polls_.push_back(
          {0,
           {probe, latest, length_, unfinished->id, unfinished->name, unfinished->spawned_at, {}, unfinished_group}});
    }
    if (is_parked) trace_.parks.push_back({probe, *parked_since, std::max(*parked_since, length_)});
  }

  /// Gives each poll the first wake of its task since that task's last poll, and the name of its group.
  Trace finish(const GroupTable& groups) {
    std::ranges::sort(polls_, {}, [](const auto& poll) { return poll.event.begin; });
    std::ranges::sort(wakes_, {}, [](const auto& wake) { return wake.event.at; });
    std::unordered_map<std::uint64_t, Trace::Wake> unanswered;
    auto wake = wakes_.begin();
    for (auto& [task, poll] : polls_) {
      for (; wake != wakes_.end() && wake->event.at <= poll.begin; ++wake) unanswered.emplace(wake->task, wake->event);
      if (const auto found = unanswered.extract(task)) poll.wake = found.mapped();
      poll.scheduling_group_name = groups[poll.scheduling_group].name;
      trace_.polls.push_back(std::move(poll));
    }
    return std::move(trace_);
  }

 private:
  template <class Event>
  struct OfTask {
    std::uint64_t task;  ///< The task's address, since a task has no id before its first poll.
    Event event;
  };

  Trace::Time time_of(std::uint64_t tick) const {
    const auto ticks = static_cast<double>(tick - std::min(tick, first_tick_));
    return Trace::Time(static_cast<std::int64_t>(std::min(ticks * tick_length_, static_cast<double>(length_.count()))));
  }

  std::uint64_t first_tick_;
  double tick_length_;
  Trace::Time length_;
  Trace trace_;
  std::vector<OfTask<Trace::Poll>> polls_;
  std::vector<OfTask<Trace::Wake>> wakes_;
};

}  // namespace

std::vector<Probe*> Tracer::probes() const {
  std::vector<Probe*> all;
  all.reserve(shared_.remotes().size() + 1);
  for (Remote* remote : shared_.remotes()) all.push_back(&remote->probe);
  all.push_back(&shared_.outside_probe.probe);
  return all;
}

void Tracer::start() {
  const std::lock_guard guard(mutex_);
  const std::vector<Probe*> all = probes();
  std::vector<std::uint64_t> counts(all.size());
  std::ranges::transform(all, counts.begin(), [&](Probe* probe) { return probe->ring(records_).count(); });
  first_records_ = std::move(counts);
  started_ = std::chrono::steady_clock::now();
  started_tick_ = trace_clock();
  for (Probe* probe : all) probe->set_tracing(true);
}

Trace Tracer::stop() {
  const std::lock_guard guard(mutex_);
  if (first_records_.empty()) throw_usage_error("stop_tracing() was called without start_tracing()");
  const std::vector<Probe*> all = probes();
  const std::span<Remote* const> remotes = shared_.remotes();
  const std::vector<std::uint64_t>& first = first_records_;
  std::vector<std::uint64_t> polls(remotes.size());
  std::ranges::transform(remotes, polls.begin(), [](const Remote* remote) { return remote->current_poll.polls(); });
  for (Probe* probe : all) probe->set_tracing(false);

  TraceDecoder decoder(remotes.size(), started_tick_, trace_clock(), std::chrono::steady_clock::now() - started_);
  for (std::size_t index = 0; index < all.size(); ++index) {
    const RecordRing& ring = all[index]->ring(records_);
    const std::uint64_t last = ring.count();
    const auto poll = index < remotes.size() ? remotes[index]->current_poll.read() : std::nullopt;
    // A poll that began after tracing was switched off is no part of the trace.
    const bool was_running = poll && poll->number <= polls[index];
    const GroupIndex group = was_running ? remotes[index]->tick.group.load() : 0;
    decoder.add(index, ring.read(first[index], last), last - first[index],
                was_running ? label_of_poll(shared_, *remotes[index], *poll) : std::nullopt, group);
  }
  Trace trace = decoder.finish(shared_.groups());
  first_records_.clear();  // This comes last, so that a call which ran out of memory can be repeated.
  return trace;
}

}  // namespace rouse::detail
