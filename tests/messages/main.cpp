// The scenarios with the GPU of a preloaded library, which is libtrimtab_simulated.so, or else with host memory alone.
#include <dlfcn.h>

#include "tests/messages/harness.hpp"

int main(int argc, char** argv) {
  const auto find_gpu = reinterpret_cast<scenario::Gpu* (*)()>(::dlsym(RTLD_DEFAULT, "simulated_gpu"));
  return scenario::run_scenarios({argv, argv + argc}, find_gpu != nullptr ? find_gpu() : nullptr);
}
