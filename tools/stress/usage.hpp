// What a process holds of the machine, and whether that levels off over a run.
#pragma once

#include <string>
#include <vector>

namespace stress {

struct Usage {
  long resident_kilobytes = 0;
  long threads = 0;
  long descriptors = 0;
};

Usage own_usage();

/// Says what has kept growing over `samples`, which were taken at even intervals. The text is empty if nothing has.
std::string describe_growth(const std::vector<Usage>& samples);

}  // namespace stress
