// Each check throws `std::invalid_argument`, with a message that names the option.
#pragma once

#include <rouse/sim/cluster.hpp>
#include <rouse/sim/simulate.hpp>

namespace rouse::detail {

void check_chance(const char* name, double chance);
void check_drift(double drift);
void check_sim_options(const SimOptions& options);
void check_link_options(const LinkOptions& options);
void check_host_options(const HostOptions& options);

}  // namespace rouse::detail
