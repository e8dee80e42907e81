#pragma once

#include <cstddef>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace scale {

/// Results are passed around in the shape of `results.json`.
using Json = nlohmann::ordered_json;

struct Plan {
  std::vector<std::size_t> workers;  ///< The worker counts, in ascending order.
  std::vector<std::string> only;
  unsigned repeats = 0;
  double seconds_a_run = 0;

  bool includes(std::string_view name) const;
};

// sweep.cpp. `sweep` and `measure_latency` print their figures as they measure them.
std::vector<std::string> workload_names();
Json sweep(const Plan& plan);
Json measure_latency(const Plan& plan);

/// Writes `plots.gp` in the current folder and runs gnuplot on that file. Returns false if either step fails.
bool plot(const Json& results);

}  // namespace scale
