#pragma once

#include <cstddef>

#include "core/problem.hpp"

namespace trimtab {

// What all ranks of a call know alike, and so all that an algorithm's preconditions may depend on.
// The defaults describe a sum of floats on a machine where everything works.
struct Facts {
  Problem problem;
  bool shared_memory = true;  // the ranks are on one node and have a channel in its segment
  bool cross_memory = true;
  bool ipc = true;
  std::size_t largest_lease_bytes = static_cast<std::size_t>(-1);
  std::size_t element_bytes = sizeof(float);
  bool reduces_on_device = true;
  bool native_is_exact = true;  // Open MPI is not known to get this reduction wrong
};

}  // namespace trimtab
