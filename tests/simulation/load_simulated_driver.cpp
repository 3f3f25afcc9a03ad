#include "tests/simulation/simulated_driver.hpp"

namespace trimtab {

std::unique_ptr<Driver> load_driver() {
  return std::make_unique<simulation::SimulatedDriver>(simulation::SimulatedDriver::Options{});
}

}  // namespace trimtab
