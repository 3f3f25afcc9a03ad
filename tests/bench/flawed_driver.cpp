// The simulated GPU with the defect that the variable FLAW names, if any.
#include <cstdlib>
#include <string_view>

#include "tests/simulation/simulated_driver.hpp"

namespace trimtab {

std::unique_ptr<Driver> load_driver() {
  const char* const variable = std::getenv("FLAW");
  const std::string_view flaw = variable != nullptr ? variable : "";
  auto driver = std::make_unique<simulation::SimulatedDriver>(simulation::SimulatedDriver::Options{});
  driver->faults.lose_work = flaw == "lost_data";
  driver->faults.allocate_pinned = driver->faults.open = flaw == "refusals";
  driver->faults.work = flaw == "failure";
  return driver;
}

}  // namespace trimtab
