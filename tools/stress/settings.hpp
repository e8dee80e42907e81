// Runs one use of a feature in each of the settings that the feature must survive.
#pragma once

#include <functional>
#include <vector>

#include "scenario.hpp"

namespace stress {

/// Makes a task that uses a feature and checks the result. The task may be cancelled at any wait. The tally outlives
/// every task of the runtime.
using Use = std::function<rouse::Task<>(Tally&, Random)>;

/// Runs `use` to its end on the shared runtime. Then cancels it there, shuts a runtime of its own down under it, and
/// runs it on a `LocalRuntime`. These runs follow each other.
void run_in_each_setting(ScenarioArgs& args, const Use& use);

/// Runs each part as a child of one scope.
rouse::Task<> in_scope(std::vector<rouse::Task<>> parts);

template <std::same_as<rouse::Task<>>... Parts>
rouse::Task<> together(Parts... parts) {
  std::vector<rouse::Task<>> all;
  (all.push_back(std::move(parts)), ...);
  return in_scope(std::move(all));
}

/// Runs `make(index, random)` `count` times, as the children of one scope.
rouse::Task<> several(int count, Random random, std::function<rouse::Task<>(int, Random)> make);

}  // namespace stress
