// Checks and describes options. Each check throws `std::invalid_argument`, with a message that names the option.
#pragma once

#include <string>

#include <rouse/sim/cluster.hpp>
#include <rouse/sim/simulate.hpp>

namespace rouse::detail {

void check_chance(const char* name, double chance);
void check_drift(double drift);
void check_sim_options(const SimOptions& options);
void check_link_options(const LinkOptions& options);
void check_host_options(const HostOptions& options);

/// The options as a timeline shows them.
std::string options_text(const LinkOptions& options);
std::string options_text(const DiskOptions& options);

}  // namespace rouse::detail
