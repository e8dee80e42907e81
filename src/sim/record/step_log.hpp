#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>

#include <rouse/sim/timeline.hpp>

namespace rouse::detail {

class Simulation;
class TaskHeader;

/// A fingerprint of each step of a run, for the check for determinism. No address goes into a fingerprint.
class StepLog {
 public:
  void observe(std::uint64_t value) noexcept;
  void observe(std::span<const std::byte> bytes) noexcept;
  /// Ends a step, whose poll has just returned.
  void add(const Simulation& simulation, TaskHeader& task, bool has_ended);

  /// Describes the first step at which the two runs differ, if there is one.
  friend std::optional<std::string> first_difference(const StepLog& first, const StepLog& second);

 private:
  struct Step {
    friend bool operator==(const Step&, const Step&) = default;

    Timeline::Time at;
    std::uint64_t task;     ///< A key of `texts_`.
    std::uint64_t outcome;  ///< A key of `texts_`, which says where the task waits now, or that it has ended.
    std::uint32_t output;   ///< A hash of all that has been observed.
    std::uint32_t draws;    ///< A hash of the states of the random generators.
  };

  std::string describe(std::size_t index) const;

  std::deque<Step> steps_;
  std::unordered_map<std::uint64_t, std::string> texts_;
  std::uint64_t output_ = 0;
};

}  // namespace rouse::detail
