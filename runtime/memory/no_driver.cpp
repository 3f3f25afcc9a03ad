// Stands in for memory/cuda in a build without the CUDA Toolkit.
#include "memory/device.hpp"

namespace trimtab {

std::unique_ptr<Driver> load_driver() { return nullptr; }

}  // namespace trimtab
