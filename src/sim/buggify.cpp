#include <string>
#include <string_view>

#include <rouse/sim/faults.hpp>

#include "sim/options.hpp"
#include "sim/simulation.hpp"

namespace rouse {
namespace {

/// The hash is the same under every compiler, and wherever the program was built.
std::uint64_t hash_of_place(std::string_view file, std::uint64_t line) noexcept {
  for (const char letter : file) line = detail::RandomGenerator(line + static_cast<unsigned char>(letter)).bits();
  return line;
}

}  // namespace

bool buggify(double chance, std::source_location place) {
  detail::Simulation* simulation = detail::thread_context().services.simulation;
  if (simulation == nullptr) return false;
  detail::check_chance("buggify's argument", chance);
  std::string_view file = place.file_name();
  file.remove_prefix(file.rfind('/') + 1);
  const bool is_on = detail::RandomGenerator(simulation->seed ^ hash_of_place(file, place.line())).one_in(2);
  if (!is_on || !simulation->random.chance(chance)) return false;
  detail::SimProcess::current().host.record("takes the rare branch at " + std::string(file) + ':' +
                                            std::to_string(place.line()));
  return true;
}

}  // namespace rouse
