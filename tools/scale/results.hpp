#pragma once

#include <cstddef>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace scale {

/// In the shape of `results.json`.
using Json = nlohmann::ordered_json;

struct Plan {
  std::vector<std::size_t> workers;  ///< Rising.
  std::vector<std::string> only;
  unsigned repeats = 0;
  double seconds_a_run = 0;

  bool includes(std::string_view name) const;
};

// sweep.cpp. Both print their figures as they come.
std::vector<std::string> workload_names();
Json sweep(const Plan& plan);
Json measure_latency(const Plan& plan);

/// Writes `plots.gp` in the current folder and runs gnuplot on it. False if that fails.
bool plot(const Json& results);

}  // namespace scale
