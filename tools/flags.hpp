// Validators for the command-line flags that several tools have.
#pragma once

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <string>

#include <rouse/runtime/runtime.hpp>

namespace flags {

/// Unlike `CLI::Range`, this validator refuses "nan".
inline CLI::Validator number_between(double least, double most) {
  const auto check = [=](const std::string& text) {
    double value = 0;
    const bool fits = CLI::detail::lexical_cast(text, value) && value >= least && value <= most;
    return fits ? std::string() : fmt::format("'{}' is not a number from {} to {}", text, least, most);
  };
  return {check, ""};
}

inline CLI::Validator a_worker_count() { return number_between(1, rouse::RuntimeOptions::most_workers); }

}  // namespace flags
