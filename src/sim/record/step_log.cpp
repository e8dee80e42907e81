#include "sim/record/step_log.hpp"

#include <algorithm>
#include <functional>
#include <ranges>
#include <string_view>
#include <vector>

#include "observe/text.hpp"
#include "sim/record/report.hpp"
#include "sim/simulation.hpp"

namespace rouse::detail {
namespace {

/// A step looks at only this much of its task's stack, or else a task with many branches would take quadratic time.
constexpr std::size_t most_entries_compared = 64;
constexpr std::size_t most_frames_named = 4;

std::uint64_t mix_into(std::uint64_t hash, std::uint64_t value) noexcept {
  return RandomGenerator(RandomGenerator(hash).bits() ^ value).bits();
}

std::uint64_t mix_into(std::uint64_t hash, std::source_location place) noexcept {
  return mix_into(hash + place.line(), std::hash<std::string_view>()(place.file_name()));
}

/// Collects the places at which a task's frames are suspended, apart from the library's internal frames. What they wait
/// for is left out, since a user's future may describe itself with an address.
class SuspensionPoints final : public Inspector {
 public:
  static std::vector<std::source_location> of(TaskHeader& task) {
    SuspensionPoints points;
    try {
      task.describe(points);
    } catch (const SeenEnough&) {
      return std::move(points.places_);
    }
    return std::move(points.places_);
  }

  void frame(std::string_view function, std::source_location line) override {
    count_entry();
    const std::string_view name = function.substr(0, function.find('('));
    if (name.find("rouse::detail::") == std::string_view::npos) places_.push_back(line);
  }
  void waits_for(std::string_view) override {}
  void enter_branch() override { count_entry(); }
  void leave_branch() override {}

 private:
  struct SeenEnough : std::exception {};

  void count_entry() {
    if (++entries_ > most_entries_compared) throw SeenEnough();
  }

  std::vector<std::source_location> places_;
  std::size_t entries_ = 0;
};

std::string text_of_wait(const std::vector<std::source_location>& places) {
  std::string text = "waits";
  const char* separator = " at ";
  for (const std::source_location place : places | std::views::reverse | std::views::take(most_frames_named))
    text += std::exchange(separator, ", under ") + one_line(place_text(place));
  return text;
}

std::string text_of_task(const TaskHeader& task, const SimHost& host) {
  return "host " + host.name + " polls task #" + std::to_string(task.id()) +
         (task.name().empty() ? "" : ' ' + in_quotes(task.name())) + ", spawned at " +
         one_line(place_text(task.spawned_at));
}

}  // namespace

void StepLog::observe(std::uint64_t value) noexcept { output_ = mix_into(output_, value); }

void StepLog::observe(std::span<const std::byte> bytes) noexcept {
  observe(std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
}

void StepLog::add(const Simulation& simulation, TaskHeader& task, bool has_ended) {
  const SimHost& host = SimProcess::of(task).host;
  const std::uint64_t task_key = mix_into(mix_into(host.index, task.serial), task.spawned_at);
  if (!texts_.contains(task_key)) texts_.emplace(task_key, text_of_task(task, host));

  std::vector<std::source_location> places;
  if (!has_ended) places = SuspensionPoints::of(task);
  const bool has_failed = has_ended && task.has_failed();
  std::uint64_t outcome = std::uint64_t{has_ended} + std::uint64_t{has_failed};
  for (const std::source_location place : places) outcome = mix_into(outcome, place);
  const char* const end = has_failed ? "throws" : "ends";
  if (!texts_.contains(outcome)) texts_.emplace(outcome, has_ended ? end : text_of_wait(places));

  const std::uint64_t draws =
      mix_into(RandomGenerator(simulation.random).bits(), thread_context().services.random_state);
  steps_.push_back({simulation.events.elapsed(), task_key, outcome, static_cast<std::uint32_t>(output_),
                    static_cast<std::uint32_t>(draws)});
}

std::string StepLog::describe(std::size_t index) const {
  if (index == steps_.size()) return "has ended";
  const Step& step = steps_[index];
  std::string text = "at " + seconds_text(step.at) + ", " + texts_.at(step.task);
  const auto earlier = steps_ | std::views::take(index) | std::views::reverse;
  if (const auto previous = std::ranges::find(earlier, step.task, &Step::task); previous != earlier.end()) {
    text +=
        "\n    since step " + std::to_string(earlier.end() - previous) + " the task " + texts_.at(previous->outcome);
  }
  return text + "\n    after this step it " + texts_.at(step.outcome);
}

std::optional<std::string> first_difference(const StepLog& first, const StepLog& second) {
  const auto [a, b] = std::ranges::mismatch(first.steps_, second.steps_);
  if (a == first.steps_.end() && b == second.steps_.end()) return std::nullopt;
  const char* what = [&, one = a, other = b] {
    if (one == first.steps_.end() || other == second.steps_.end()) return "one run has ended";
    if (one->task != other->task) return "another task is polled";
    if (one->at != other->at) return "the task is woken at another time";
    if (one->outcome != other->outcome) return "the task takes another path";
    if (one->output != other->output) return "the task sends, writes or does something else";
    return "the task draws another count of random numbers, or starts other work";
  }();
  const auto index = static_cast<std::size_t>(a - first.steps_.begin());
  return "The two runs first differ at step " + std::to_string(index + 1) + ": " + what +
         ".\n  first run: " + first.describe(index) + "\n  second run: " + second.describe(index);
}

}  // namespace rouse::detail
