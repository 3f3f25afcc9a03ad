// The ten operators on the ten scalar types, written apart from the product's loops and kernels.
#pragma once

#include <cstring>
#include <vector>

#include "memory/element.hpp"
#include "tests/simulation/model.hpp"

namespace trimtab::simulation {

// Integers take in zero and both extremes. Reals are small and whole, so that no order of operations rounds.
Bytes sample_values(Scalar scalar, std::size_t count, std::uint64_t seed);

Bytes expected_fold(Arithmetic arithmetic, const std::vector<Bytes>& sources);

std::vector<Arithmetic> defined_arithmetic();

}  // namespace trimtab::simulation
