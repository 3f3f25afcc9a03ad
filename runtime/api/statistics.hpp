#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "coll/policy.hpp"

namespace trimtab {

// Calls per operation, algorithm and memory kind.
class Statistics {
 public:
  Statistics();

  // Only one rank of a communicator counts, and one end of a message, so that each call counts once.
  void count(const Outcome& outcome);

  // Collective over MPI_COMM_WORLD, whose first rank prints the job's sums.
  void report() const;

 private:
  std::vector<std::atomic<std::uint64_t>> calls_;  // they order nothing
};

}  // namespace trimtab
