#include "sim/options.hpp"

#include <array>
#include <charconv>
#include <stdexcept>
#include <string>

namespace rouse::detail {
namespace {

/// The true time starts at a year, and no clock may show a negative time.
constexpr std::chrono::days longest_clock_offset{100};

[[noreturn]] void refuse_number(const std::string& rule, double number) {
  std::array<char, 32> text{};  // std::to_string would take its decimal point from the locale
  std::to_chars(text.data(), &text.back(), number);
  throw std::invalid_argument(rule + ", not " + text.data());
}

}  // namespace

void check_chance(const char* name, double chance) {
  if (!(chance >= 0 && chance <= 1)) refuse_number(name + std::string(" is a chance from 0 to 1"), chance);
}

void check_drift(double drift) {
  if (!(drift >= -0.5 && drift <= 1)) refuse_number("a clock's drift is from -0.5 to 1", drift);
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

}  // namespace rouse::detail
