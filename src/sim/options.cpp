#include "sim/options.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <stdexcept>
#include <string>

#include "sim/record/report.hpp"

namespace rouse::detail {
namespace {

/// The true time starts at a year, and no clock may show a negative time.
constexpr std::chrono::days longest_clock_offset{100};

std::string number_text(double number) {
  std::array<char, 32> text{};  // std::to_string would take its decimal point from the locale
  std::to_chars(text.data(), &text.back(), number);
  return text.data();
}

[[noreturn]] void refuse_number(const std::string& rule, double number) {
  throw std::invalid_argument(rule + ", not " + number_text(number));
}

}  // namespace

void check_chance(const char* name, double chance) {
  if (std::isnan(chance) || chance < 0 || chance > 1)
    refuse_number(name + std::string(" is a chance from 0 to 1"), chance);
}

void check_drift(double drift) {
  if (std::isnan(drift) || drift < -0.5 || drift > 1) refuse_number("a clock's drift is from -0.5 to 1", drift);
}

void check_sim_options(const SimOptions& options) {
  if (options.max_steps == 0) throw std::invalid_argument("max_steps is 0, so nothing could run: leave it out");
  if (options.network.window == 0) throw std::invalid_argument("the network's window is 0, so nothing could be sent");
  check_chance("refusals", options.network.refusals);
  check_chance("stalls", options.network.stalls);
  check_chance("resets", options.network.resets);
}

void check_link_options(const LinkOptions& options) {
  check_chance("loss", options.loss);
  check_chance("duplication", options.duplication);
  check_chance("reordering", options.reordering);
}

void check_host_options(const HostOptions& options) {
  if (options.clock_offset > longest_clock_offset || options.clock_offset < -longest_clock_offset)
    throw std::invalid_argument("clock_offset is more than " + std::to_string(longest_clock_offset.count()) + " days");
  check_drift(options.clock_drift);
  check_chance("errors", options.disk.errors);
}

std::string options_text(const LinkOptions& options) {
  return "latency " + seconds_text(options.latency.get()) + ", jitter " + seconds_text(options.jitter.get()) +
         ", loss " + number_text(options.loss) + ", duplication " + number_text(options.duplication) + ", reordering " +
         number_text(options.reordering);
}

std::string options_text(const DiskOptions& options) {
  const bool has_limit = options.capacity != DiskOptions().capacity;
  return "delays up to " + seconds_text(options.longest_delay.get()) + ", errors " + number_text(options.errors) +
         (has_limit ? ", capacity " + std::to_string(options.capacity) : "");
}

}  // namespace rouse::detail
