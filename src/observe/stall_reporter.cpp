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
      last_polls_(shared.remotes().size()) {
  for (Remote* remote : shared.remotes()) remote->probe.start_noting_resumptions();
}

void StallReporter::run() noexcept {
  const Clock::duration interval = std::min(threshold_ / checks_in_a_threshold, longest_stall_interval);
  MonitorSwitch& stall_switch = shared_.stall_switch;
  for (;;) {
    // A poll blocks in place only while its core is awake, so the list is read after the cores.
    stall_switch.wait_until_on([&] { return shared_.idle.all_parked() && shared_.blocked_polls.size() == 0; });
    stall_switch.sleep(interval);
    if (stall_switch.is_stopped()) return;
    try {
      for (const Remote* remote : shared_.remotes()) check(*remote);
      check_drains();
    } catch (...) {
      shared_.report({.exception = std::current_exception(), .task_name = "on_stall", .spawned_at = {}});
    }
  }
}

void StallReporter::check(const Remote& remote) {
  const std::optional<CurrentPoll::Snapshot> poll = remote.current_poll.read();
  if (!poll) return;
  const Clock::time_point now = system_time();
  LastPoll& last = last_polls_[remote.index];
  if (last.number != poll->number) last = {.number = poll->number, .first_seen = now};
  if (last.is_reported || now - last.first_seen < threshold_ || now < next_report_) return;
  last.is_reported = true;
  std::source_location resumed_at = remote.probe.resumed_at();
  if (!remote.current_poll.is_in(*poll)) resumed_at = {};
  if (const std::optional<TaskLabel> task = label_of_poll(shared_, remote, *poll))
    report({task->id, task->name, task->spawned_at, remote.index, now - last.first_seen, {}, resumed_at});
}

// `block_in_place` is no stall, since the program has asked for it. A drain in a destructor is.
void StallReporter::check_drains() {
  if (system_time() < next_report_) return;
  const auto now = steady_now();
  std::optional<Stall> stall;
  shared_.blocked_polls.for_each([&](BlockedPoll& poll) {
    if (stall || !poll.undrained || poll.is_reported || now - poll.since < threshold_) return;
    poll.is_reported = true;
    stall = {.task_name = {},
             .spawned_at = {},
             .worker = poll.core,
             .stuck_for = now - poll.since,
             .undrained = poll.undrained,
             .resumed_at = poll.resumed_at};
    if (!poll.task) return;
    stall->task_id = poll.task->id();
    stall->task_name = poll.task->name();
    stall->spawned_at = poll.task->spawned_at;
  });
  if (stall) report(*stall);
}

void StallReporter::report(const Stall& stall) {
  next_report_ = gap_.after(system_time());
  on_stall_(stall);
}

}  // namespace rouse::detail
