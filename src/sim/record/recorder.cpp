#include "sim/record/recorder.hpp"

#include <rouse/sim/timeline.hpp>

#include "sim/simulation.hpp"

namespace rouse {

void annotate(std::string_view text) noexcept {
  if (detail::simulated_system() != nullptr) detail::SimProcess::current().host.record(text);
}

}  // namespace rouse
