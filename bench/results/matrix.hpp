#pragma once

#include <string>
#include <vector>

#include "bench/results/results.hpp"

namespace trimtab {

// For each traffic, size and distance among the p2p rows: the fastest candidate from each memory kind to each other.
std::vector<std::string> pair_matrices(const Results& results);

}  // namespace trimtab
