#include "observe/stall_reporter.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "observe/inspection.hpp"
#include "time/timer_thread.hpp"

namespace rouse::detail {
namespace {

/// Timing each poll would slow every one of them, so a poll is taken to begin at the first check that sees it.
constexpr int checks_in_a_threshold = 4;
constexpr Clock::duration longest_stall_interval = std::chrono::seconds(1);

}  // namespace

StallReporter::StallReporter(Shared& shared, std::function<void(const Stall&)> on_stall, Clock::duration threshold,
                             Duration gap)
    : shared_(shared),
      on_stall_(std::move(on_stall)),
      threshold_(threshold),
      gap_(gap),
      last_polls_(shared.remotes().size()) {}

void StallReporter::run() noexcept {
  const Clock::duration interval = std::min(threshold_ / checks_in_a_threshold, longest_stall_interval);
  while (shared_.stall_switch.wait(shared_.idle, interval)) {
    for (const Remote* remote : shared_.remotes()) check(*remote);
  }
}

void StallReporter::check(const Remote& remote) noexcept {
  const std::optional<CurrentPoll::Snapshot> poll = remote.current_poll.read();
  if (!poll) return;
  const Clock::time_point now = system_time();
  LastPoll& last = last_polls_[remote.index];
  if (last.number != poll->number) last = {.number = poll->number, .first_seen = now};
  if (last.is_reported || now - last.first_seen < threshold_ || now < next_report_) return;
  last.is_reported = true;
  try {
    const std::optional<TaskLabel> task = label_of_poll(shared_, remote, *poll);
    if (!task) return;
    next_report_ = gap_.after(system_time());
    on_stall_({task->id, task->name, task->spawned_at, remote.index, now - last.first_seen});
  } catch (...) {
    shared_.report({.exception = std::current_exception(), .task_name = "on_stall", .spawned_at = {}});
  }
}

}  // namespace rouse::detail
