#pragma once

#include <cstddef>

#include "core/problem.hpp"

namespace trimtab {

// A message up to this size carries its data, so that its send completes without the receiver.
inline constexpr std::size_t always_carried_bytes = 4096;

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

  // For p2p. The three abilities above then hold between the two ranks.
  bool announced = false;  // a descriptor has been sent in place of the data
  bool source_exported = true;
  bool destination_exported = true;
  bool floats = true;
  bool kernels = true;
  bool cuda_aware = false;  // Open MPI takes GPU memory
  std::size_t eager_limit_bytes = std::size_t{256} * 1024;
};

// What a sender goes by. It knows nothing of the destination, and takes it for memory of its own kind on another GPU.
constexpr Problem senders_guess(Problem problem) {
  problem.to = problem.memory;
  problem.mps = problem.mps && !cpu_can_access(problem.memory);
  if (problem.peer == Locality::gpu) problem.peer = Locality::node;
  return problem;
}

}  // namespace trimtab
